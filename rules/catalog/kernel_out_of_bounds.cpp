#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition kernel_out_of_bounds() {
  return {.summary = "A kernel overruns global, shared, local or constant memory"};
}

}  // namespace cuvet::rules
