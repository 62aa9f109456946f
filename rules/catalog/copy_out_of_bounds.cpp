#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition copy_out_of_bounds() { return {.summary = "A copy or memset overruns a buffer"}; }

}  // namespace cuvet::rules
