#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition uninitialized_read() { return {.summary = "Device memory that nothing wrote is read"}; }

}  // namespace cuvet::rules
