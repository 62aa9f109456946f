#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition missing_sync() {
  return {.summary = "The host uses memory that an unfinished operation reads or writes"};
}

}  // namespace cuvet::rules
