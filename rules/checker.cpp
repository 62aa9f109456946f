#include "rules/checker.h"

#include "rules/rule.h"

namespace cuvet {
namespace rules {
#define CUVET_RULE(function, name, page) RuleDefinition function();
#include "rule_list.inc"
#undef CUVET_RULE
}  // namespace rules

std::span<const RuleInfo> all_rules() {
  static const std::vector<RuleInfo> list = [] {
    std::vector<RuleInfo> infos;
#define CUVET_RULE(function, name, page) \
  infos.push_back({name, rules::function().summary, rules::function().severity, rules::function().on_by_default, page});
#include "rule_list.inc"
#undef CUVET_RULE
    return infos;
  }();
  return list;
}

struct Checker::State {};

Checker::Checker(ProgramInfo&, KernelInfo&, const std::set<std::string>&) {}
Checker::~Checker() = default;
void Checker::observe(const Event&) {}
void Checker::finish() {}
std::vector<Finding> Checker::findings() const { return {}; }
std::size_t Checker::finding_count() const { return 0; }

}  // namespace cuvet
