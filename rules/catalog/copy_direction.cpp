#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition copy_direction() {
  return {.summary = "The kind or argument order of a copy disagrees with its pointers"};
}

}  // namespace cuvet::rules
