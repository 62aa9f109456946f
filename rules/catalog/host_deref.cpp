#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition host_deref() { return {.summary = "Host code touches device memory"}; }

}  // namespace cuvet::rules
