#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition ignored_result() {
  return {.summary = "The result of a CUDA call is discarded", .severity = Severity::Warning, .on_by_default = false};
}

}  // namespace cuvet::rules
