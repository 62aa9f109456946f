#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition symbol_misuse() { return {.summary = "A device variable is used as a host pointer, or the reverse"}; }

}  // namespace cuvet::rules
