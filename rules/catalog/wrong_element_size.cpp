#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition wrong_element_size() { return {.summary = "A size uses the wrong sizeof, or uses it twice"}; }

}  // namespace cuvet::rules
