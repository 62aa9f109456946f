#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition leak() { return {.summary = "The program never frees an allocation", .severity = Severity::Warning}; }

}  // namespace cuvet::rules
