#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition invalid_pointer() { return {.summary = "A call or kernel uses a null, unset or unknown pointer"}; }

}  // namespace cuvet::rules
