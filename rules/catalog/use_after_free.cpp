#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition use_after_free() { return {.summary = "Freed memory is used"}; }

}  // namespace cuvet::rules
