#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition misaligned_access() { return {.summary = "A kernel makes a misaligned access"}; }

}  // namespace cuvet::rules
