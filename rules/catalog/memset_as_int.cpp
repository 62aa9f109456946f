#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition memset_as_int() { return {.summary = "cudaMemset gets a value meant for a wider element"}; }

}  // namespace cuvet::rules
