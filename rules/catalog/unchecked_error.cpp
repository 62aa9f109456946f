#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition unchecked_error() { return {.summary = "A call or launch fails and the program never looks"}; }

}  // namespace cuvet::rules
