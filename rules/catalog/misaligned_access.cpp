#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class MisalignedAccess : public Rule {
  using Rule::Rule;

  Finding* explain_access(const BadAccess& access) override {
    if (access.kind != Violation::Kind::Misaligned || access.width == 0) return nullptr;
    const Key key{access.origin.allocated_at, access.kernel, static_cast<std::uint64_t>(access.argument_offset)};
    if (Finding* known = repeat(key, access.count)) return known;
    const std::uint32_t width = access.width;
    Finding& finding = report(key, access,
                              fmt::format("{} {} {} bytes at once, at an address that is not a multiple of {}",
                                          kernel_phrase(run_, access.kernel), verb(access.access), width, width));
    add_note(finding, fmt::format("the address is {} past a multiple of {}, and comes from {}",
                                  counted(access.address.address % width, "byte"), width, origin_phrase(run_, access)));
    const Allocation* allocation = access.space == Space::Global ? run_.allocations.find(access.origin) : nullptr;
    if (allocation != nullptr && access.origin.address % width != 0) {
      const std::uint64_t offset = access.origin.offset();
      add_note(finding, fmt::format("that pointer starts {} into its allocation", counted(offset, "byte")));
      relate(finding, "allocated here", allocation->made.stack);
      finding.fix = fmt::format("round the offset up to a multiple of {} bytes, {} here, or use a narrower type", width,
                                (offset / width + 1) * width);
    } else {
      finding.fix = fmt::format(
          "keep offsets and pitches to multiples of {0} bytes, declare arrays with alignas({0}), or use a narrower "
          "type",
          width);
    }
    return &finding;
  }

  Finding* explain_kernel_fault(const KernelFault& fault) override {
    return fault.seen_by.result == kMisalignedAddress ? &report(fault, "a misaligned address") : nullptr;
  }
};

}  // namespace

RuleDefinition misaligned_access() {
  return {"A kernel makes a misaligned access", Stage::Misuse, make<MisalignedAccess>};
}

}  // namespace cuvet::rules
