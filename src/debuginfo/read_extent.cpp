#include "src/debuginfo/read_extent.h"

namespace cuvet::debuginfo {

void ReadExtent::note_read(Address site, Address address, std::uint64_t width) {
  sites_.insert(site);
  last_site_ = site;
  width_ = width;
  loop_end_ = 0;
  reach(address - buffer_.begin + width);
}

void ReadExtent::note_lost_read(Address site) {
  if (sites_.contains(site)) advancing_.insert(site);
}

void ReadExtent::note_comparison(const Step& step, std::uint64_t one, std::uint64_t other) {
  const auto branch = last_site_ != 0 ? decode(*step.place.object, step.instruction.next()) : std::nullopt;
  if (!branch) return;
  const bool is_pointer = buffer_.contains(std::min(one, other));
  const Address origin = is_pointer ? buffer_.begin : 0;
  const std::uint64_t counter = std::min(one, other) - origin;
  const bool inclusive = branch->is(ZYDIS_MNEMONIC_JLE) || branch->is(ZYDIS_MNEMONIC_JBE);
  const std::uint64_t limit = std::max(one, other) - origin + (inclusive && !is_pointer ? 1 : 0);
  if (counter == 0 || loop_tests_.contains(step.instruction.address)) return;

  if (loop_end_ != 0) {
    if (!closes_loop(*branch, last_site_)) return;
    loop_end_ *= (limit + counter - 1) / counter;
  } else if (is_pointer || (counter == width_ && counter != 1)) {
    loop_end_ = limit;
  } else if (counter == 1 || (counter * width_ <= end_ && closes_loop(*branch, last_site_))) {
    loop_end_ = limit * width_;
  } else {
    return;
  }
  loop_tests_.insert(step.instruction.address);
  reach(loop_end_);
}

bool ReadExtent::closes_loop(const Instruction& branch, Address site) const {
  if (!branch.is_jump()) return false;
  const Range loop{branch.absolute(branch.operands[0]).value_or(branch.next()), branch.next()};
  return loop.contains(site) &&
         std::ranges::none_of(stack_.returns, [&](const CodeAddress& call) { return loop.contains(call.address - 1); });
}

bool ReadExtent::polls(const CodeAddress& site) const {
  Address last_step = 0;
  for (const Instruction& instruction : Instructions(*site.object, site.object->file().function_around(site.address))) {
    if (instruction.is(ZYDIS_MNEMONIC_ADD) || instruction.is(ZYDIS_MNEMONIC_SUB) ||
        instruction.is(ZYDIS_MNEMONIC_INC)) {
      // Unoptimised code adds an index to its base in rax.
      if (instruction.register_at(0) != kRax || instruction.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        last_step = instruction.address;
    }
    if (!closes_loop(instruction, site.address)) continue;
    if (!advances(site.address) || last_step < instruction.absolute(instruction.operands[0])) return true;
  }
  return false;
}

}  // namespace cuvet::debuginfo
