#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition count_not_bytes() { return {.summary = "An element count is given where a size in bytes is due"}; }

}  // namespace cuvet::rules
