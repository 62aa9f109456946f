#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition bad_free() { return {.summary = "Memory is freed twice, from the middle, or by the wrong function"}; }

}  // namespace cuvet::rules
