#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition address_of_pointer() { return {.summary = "&p is given where p was meant, or the reverse"}; }

}  // namespace cuvet::rules
