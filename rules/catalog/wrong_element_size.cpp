#include "rules/evidence/wording.h"
#include "rules/sizes/size_rule.h"

namespace cuvet::rules {
namespace {

using Kind = SizeMistake::Kind;

std::string used_size(const SizeMistake& mistake) {
  const auto& sizeofs = mistake.spelling.sizeofs;
  if (sizeofs.size() != 1) return counted(mistake.unit(), "byte");
  return fmt::format("sizeof({}), which is {},", sizeofs.front().operand, mistake.unit());
}

class WrongElementSize : public SizeRule {
  using SizeRule::SizeRule;

  bool takes(const SizeMistake& mistake) const override { return !mistake.is_unscaled(); }

  std::string message(const SizeMistake& mistake) const override {
    const bool shared = mistake.sizes == SizeMistake::Sizes::SharedMemory;
    const std::string_view what = shared ? "shared memory" : mistake.place.api;
    const Element& element = mistake.element;
    if (mistake.kind == Kind::Pointer) {
      return fmt::format("{} is given the size of a {}, not of the {} bytes behind it", what,
                         mistake.bytes == kVectorBytes ? "vector" : "pointer", mistake.intended());
    }
    if (mistake.kind == Kind::OneElement) {
      return fmt::format("{} is given the size of one element, not of all {}", what, mistake.count);
    }
    if (mistake.kind == Kind::Twice) {
      return fmt::format("{} is given {} x {} x {} bytes: {} is applied twice", what, mistake.count, element.size,
                         element.size, element.size_text());
    }
    return fmt::format("{} is sized at {} for each of {} {}, but each takes {}", what, used_size(mistake),
                       mistake.count, element.type != nullptr ? element.plural() : "elements", element.size);
  }

  std::string remedy(const SizeMistake& mistake) const override {
    const std::string size = mistake.element.size_text();
    if (mistake.kind == Kind::Twice) return fmt::format("multiply by {} once: the value is in bytes already", size);
    if (mistake.kind == Kind::Sizeof) return fmt::format("multiply the count by {}", size);
    return mistake.count == 1 ? fmt::format("pass {}", size)
                              : fmt::format("pass the number of elements times {}", size);
  }
};

}  // namespace

RuleDefinition wrong_element_size() {
  return {"A size uses the wrong sizeof, or uses it twice", Stage::Cause, make<WrongElementSize>};
}

}  // namespace cuvet::rules
