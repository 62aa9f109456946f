#include "rules/rule.h"

namespace cuvet::rules {

RuleDefinition shallow_copy() {
  return {.summary = "A pointer crossed inside a copied struct, and the other side follows it"};
}

}  // namespace cuvet::rules
