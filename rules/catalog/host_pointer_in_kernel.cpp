#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition host_pointer_in_kernel() { return {.summary = "A kernel follows a pointer to pageable host memory"}; }

}  // namespace cuvet::rules
