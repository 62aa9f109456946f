#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition printf_format() { return {.summary = "The format of a device printf disagrees with its arguments"}; }

}  // namespace cuvet::rules
