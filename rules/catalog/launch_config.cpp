#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition launch_config() { return {.summary = "A launch is empty or past the limits of the device"}; }

}  // namespace cuvet::rules
