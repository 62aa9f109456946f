#include "rules/evidence/wording.h"
#include "rules/sizes/size_rule.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;

class CountNotBytes : public SizeRule {
  using SizeRule::SizeRule;

  bool takes(const SizeMistake& mistake) const override { return mistake.is_unscaled(); }

  std::string message(const SizeMistake& mistake) const override {
    if (mistake.kind == Kind::OneTerm) {
      return fmt::format("sizeof multiplies only the last term of `{}`, so the rest is a number of {}",
                         mistake.spelling.factors.front(), mistake.element.plural());
    }
    const bool shared = mistake.sizes == SizeMistake::Sizes::SharedMemory;
    return fmt::format("{} is a number of {}, but {} takes bytes", mistake.bytes, mistake.element.plural(),
                       shared ? "the launch's size of shared memory" : mistake.place.api);
  }

  std::string remedy(const SizeMistake& mistake) const override {
    return (mistake.kind == Kind::OneTerm ? "put the sum in parentheses, and multiply that by " : "multiply by ") +
           mistake.element.size_text();
  }
};

}  // namespace

RuleDefinition count_not_bytes() {
  return {"An element count is given where a size in bytes is due", Stage::Cause, make<CountNotBytes>};
}

}  // namespace cuvet::rules
