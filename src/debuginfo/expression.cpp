#include "src/debuginfo/expression.h"

#include <cstring>

namespace cuvet::debuginfo {
namespace {

using Maybe = std::optional<std::uint64_t>;

Maybe plus(Maybe a, Maybe b) { return a && b ? Maybe(*a + *b) : std::nullopt; }

class Evaluator {
 public:
  Evaluator(const Die& die, unsigned attribute, const FrameContext& frame)
      : attribute_(die.attribute(attribute)), frame_(frame) {}

  std::vector<Piece> pieces() {
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (!attribute_ || dwarf_getlocation_addr(&*attribute_, frame_.pc, &operations, &count, 1) != 1) return {};
    for (const Dwarf_Op& operation : std::span(operations, count)) {
      if (operation.atom == DW_OP_bit_piece) return std::move(pieces_);
      if (operation.atom == DW_OP_piece) {
        finish_piece(operation.number);
      } else if (!lost_) {
        lost_ = !apply(operation);
      }
    }
    if (offset_ == 0) finish_piece(0);
    return std::move(pieces_);
  }

 private:
  void finish_piece(std::uint64_t size) {
    if (const Maybe top = pop(); top && !lost_) {
      pieces_.push_back({offset_, size, in_memory_ ? *top : 0, in_memory_ ? 0 : *top});
    }
    offset_ += size;
    stack_.clear();
    in_memory_ = true;
    lost_ = false;
  }

  bool push(Maybe value) {
    if (value) stack_.push_back(*value);
    return value.has_value();
  }

  Maybe pop() {
    if (stack_.empty()) return std::nullopt;
    const std::uint64_t top = stack_.back();
    stack_.pop_back();
    return top;
  }

  Maybe register_value(std::uint64_t number) const {
    if (frame_.state == nullptr || number >= kRegisterCount) return std::nullopt;
    return frame_.all_registers || survives_calls(number) ? Maybe(frame_.state->registers[number]) : std::nullopt;
  }

  Maybe frame_base() const {
    FrameContext outside = frame_;
    outside.function = {};
    const auto base = Evaluator(frame_.function, DW_AT_frame_base, outside).pieces();
    return base.size() == 1 ? Maybe(base[0].address | base[0].value) : std::nullopt;
  }

  Maybe indexed_address(const Dwarf_Op& operation) {
    Dwarf_Attribute entry;
    Dwarf_Addr address = 0;
    const bool found =
        dwarf_getlocation_attr(&*attribute_, &operation, &entry) == 0 && dwarf_formaddr(&entry, &address) == 0;
    return found ? Maybe(address) : std::nullopt;
  }

  bool apply(const Dwarf_Op& operation) {
    const unsigned atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return push(atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return push(operation.number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return push(plus(register_value(atom - DW_OP_breg0), operation.number));
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
      in_memory_ = false;
      return push(register_value(atom - DW_OP_reg0));
    }
    switch (atom) {
      case DW_OP_addr:
        return push(operation.number + frame_.bias);
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index:
        return push(plus(indexed_address(operation), frame_.bias));
      case DW_OP_fbreg:
        return push(plus(frame_base(), operation.number));
      case DW_OP_call_frame_cfa:
        return frame_.state != nullptr && frame_.state->cfa != 0 && push(frame_.state->cfa);
      case DW_OP_plus_uconst:
        return push(plus(pop(), operation.number));
      case DW_OP_deref:
        return push(read_memory(frame_.memory, pop().value_or(0)));
      case DW_OP_stack_value:
        in_memory_ = false;
        return true;
      default:
        return apply_arithmetic(atom);
    }
  }

  bool apply_arithmetic(unsigned atom) {
    const Maybe right = pop();
    const Maybe left = pop();
    if (!left || !right) return false;
    switch (atom) {
      case DW_OP_plus:
        return push(*left + *right);
      case DW_OP_minus:
        return push(*left - *right);
      case DW_OP_mul:
        return push(*left * *right);
      case DW_OP_and:
        return push(*left & *right);
      case DW_OP_shl:
        return *right < 64 && push(*left << *right);
      default:
        return false;
    }
  }

  std::optional<Dwarf_Attribute> attribute_;
  const FrameContext& frame_;
  std::vector<std::uint64_t> stack_;
  std::vector<Piece> pieces_;
  std::uint64_t offset_ = 0;
  bool in_memory_ = true;
  bool lost_ = false;  // the current piece needs something that the snapshot lacks
};

}  // namespace

std::optional<std::uint64_t> read_memory(std::span<const MemoryCopy> memory, Address address, std::size_t size) {
  for (const MemoryCopy& copy : memory) {
    const std::uint64_t offset = address - copy.start;
    if (offset >= copy.bytes.size() || copy.bytes.size() - offset < size) continue;
    std::uint64_t value = 0;
    std::memcpy(&value, &copy.bytes[offset], std::min(size, sizeof value));
    return value;
  }
  return std::nullopt;
}

std::vector<Piece> locate_variable(const Die& variable, const FrameContext& frame) {
  return Evaluator(variable, DW_AT_location, frame).pieces();
}

Address former_slot(const Die& variable, const FrameContext& frame) {
  auto attribute = variable.attribute(DW_AT_location);
  if (!attribute) return 0;
  FrameContext earlier = frame;
  earlier.pc = 0;
  Dwarf_Addr base = 0, begin = 0, end = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  for (std::ptrdiff_t next = 0;
       (next = dwarf_getlocations(&*attribute, next, &base, &begin, &end, &operations, &count)) > 0;) {
    const bool in_frame = count == 1 && (operations->atom == DW_OP_fbreg || operations->atom == DW_OP_breg7);
    if (in_frame && begin <= frame.pc) earlier.pc = std::max(earlier.pc, begin);
  }
  const auto pieces = locate_variable(variable, earlier);
  return pieces.size() == 1 ? pieces[0].address : 0;
}

}  // namespace cuvet::debuginfo
