#include "rules/evidence/wording.h"
#include "rules/sizes/size_rule.h"

namespace cuvet::rules {
namespace {

class CountNotBytes : public SizeRule {
  using SizeRule::SizeRule;

  bool takes(const SizeMistake& mistake) const override { return mistake.kind == SizeMistake::Kind::Count; }

  std::string message(const SizeMistake& mistake) const override {
    const bool shared = mistake.sizes == SizeMistake::Sizes::SharedMemory;
    return fmt::format("{} is a number of {}, but {} takes bytes", mistake.bytes, mistake.element.plural(),
                       shared ? "the launch's size of shared memory" : mistake.place.api);
  }

  std::string remedy(const SizeMistake& mistake) const override { return "multiply by " + mistake.element.size_text(); }
};

}  // namespace

RuleDefinition count_not_bytes() {
  return {"An element count is given where a size in bytes is due", Stage::Cause, make<CountNotBytes>};
}

}  // namespace cuvet::rules
