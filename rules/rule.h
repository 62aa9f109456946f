#pragma once

#include <string_view>

#include "rules/finding.h"

namespace cuvet::rules {

struct RuleDefinition {
  std::string_view summary;
  Severity severity = Severity::Error;
  bool on_by_default = true;
};

}  // namespace cuvet::rules
