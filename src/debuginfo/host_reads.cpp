#include <set>

#include "src/debuginfo/data_flow.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/uses.h"

namespace cuvet::debuginfo {
namespace {

// How far into an object, such as a vector, the pointer to its data is looked for.
constexpr Address kHolderReach = 128;

// Holds::Yes is an element of the buffer. Only reads whose address can be worked out are seen, which in a loop is
// the first.
class BufferReads : public Question {
 public:
  BufferReads(const Range& buffer, std::size_t last_frame) : buffer_(buffer), last_frame_(last_frame) {}

  HostReads reads;
  std::optional<CodeAddress> first_read;

 private:
  bool is_open(const MachineState&) const override { return true; }

  Value load(const Step& step, const Operand& operand, std::optional<Address> address,
             const MachineState& state) override {
    if (!address) {
      const auto base = general_register(operand.mem.base);
      reads.open_ended |= sites_.contains(step.instruction.address) || (base && points_into_buffer(state[*base]));
      return {};
    }
    if (!buffer_.contains(*address) || step.frame > last_frame_ || state.was_stored(*address)) {
      return state.load(*address, operand.size / 8);
    }
    if (!first_read) first_read = {step.place.object, step.place.bias, step.instruction.address};
    sites_.insert(step.instruction.address);
    width_ = operand.size / 8;
    reach(*address - buffer_.begin + width_);

    return {std::nullopt, Holds::Yes};
  }

  bool store(const Step&, const Operand&, std::optional<Address> address) override {
    reads.computed |= !address;
    return true;
  }

  void index() override { reads.computed = true; }

  Holds compute(const Step& step, std::span<const Value> inputs) override {
    if (step.instruction.is(ZYDIS_MNEMONIC_CMP) && inputs[0].known && inputs[1].known) {
      note_loop(std::min(*inputs[0].known, *inputs[1].known), std::max(*inputs[0].known, *inputs[1].known));
    }
    if (step.instruction.is(ZYDIS_MNEMONIC_ADD)) {
      reads.open_ended |=
          (points_into_buffer(inputs[0]) && !inputs[1].known) || (points_into_buffer(inputs[1]) && !inputs[0].known);
    }
    if (!any_holds(inputs)) return Holds::No;
    if (step.instruction.info.meta.category == ZYDIS_CATEGORY_DATAXFER) return Holds::Yes;
    (is_zero_test(step, inputs) ? reads.tested : reads.computed) = true;
    return Holds::No;
  }

  static bool is_zero_test(const Step& step, std::span<const Value> inputs) {
    const Instruction& instruction = step.instruction;
    if (instruction.is(ZYDIS_MNEMONIC_TEST)) return true;
    if (!instruction.is(ZYDIS_MNEMONIC_CMP) && !instruction.is(ZYDIS_MNEMONIC_PCMPEQD) &&
        !instruction.is(ZYDIS_MNEMONIC_VPCMPEQD)) {
      return false;
    }
    if (inputs[0].known == 0 || inputs[1].known == 0) return true;
    // Compilers count zeros by the carry from subtracting 1.
    const auto next = decode(*step.place.object, instruction.next());
    return inputs[1].known == 1 && next && (next->is(ZYDIS_MNEMONIC_SBB) || next->is(ZYDIS_MNEMONIC_ADC));
  }

  // The test that ends the first round of a loop: a pointer, an index or an offset in bytes, against its limit.
  void note_loop(std::uint64_t counter, std::uint64_t limit) {
    if (width_ == 0) return;
    if (buffer_.contains(counter)) {
      reach(limit - buffer_.begin);
    } else if (counter == 1) {
      reach(limit * width_);
    } else if (counter == width_) {
      reach(limit);
    } else {
      return;
    }
    width_ = 0;
  }

  bool points_into_buffer(const Value& value) const { return buffer_.contains(value.known.value_or(0)); }
  void reach(std::uint64_t end) { reads.end = std::max(reads.end, end); }

  bool concerns(const Callee&, const MachineState& state) const override {
    return std::ranges::any_of(kArguments, [&](Register number) {
      const auto pointer = state[number].known;
      if (!pointer || buffer_.contains(*pointer)) return pointer.has_value();
      for (Address word = *pointer; word - *pointer < kHolderReach; word += sizeof(Address)) {
        if (points_into_buffer(state.load(word, sizeof(Address)))) return true;
      }
      return false;
    });
  }

  void skip(const Callee& callee, bool is_cuda, const MachineState& state) override {
    // After a test, what is left in a register is not taken for an argument.
    reads.computed |= !is_cuda && !reads.tested && is_passed(state);
    if (is_cuda || callee.name == "free" || starts_with_any(callee.name, {"_Zdl", "_Zda"})) return;
    reads.open_ended |=
        std::ranges::any_of(kArguments, [&](Register number) { return points_into_buffer(state[number]); });
    if (!is_one_of(callee.name, {"memcmp", "bcmp", "memcpy", "memmove", "fwrite", "write"})) return;
    for (const Register number : {kRdi, kRsi}) {
      const Address pointer = state[number].known.value_or(0);
      if (!buffer_.contains(pointer)) continue;
      const std::uint64_t unit = callee.name == "fwrite" ? state[kRsi].known.value_or(1) : 1;
      reach(pointer - buffer_.begin + unit * state[kRdx].known.value_or(buffer_.end - pointer));
      reads.computed = true;
    }
  }

  Range buffer_;
  std::size_t last_frame_;   // in which the buffer exists
  std::set<Address> sites_;  // of the reads
  std::uint64_t width_ = 0;  // of the last read, until the end of its loop is seen
};

}  // namespace

HostReads find_reads(const CallStack& stack, const Snapshot& snapshot, const Range& buffer) {
  const auto owner = std::ranges::find_if(snapshot.frames, [&](const FrameState& frame) {
    return Range{frame.registers[kRsp], frame.cfa}.contains(buffer.begin);
  });
  BufferReads question(buffer, owner - snapshot.frames.begin());
  follow(question, stack, snapshot, MachineState(snapshot.memory));
  if (question.first_read) {
    const std::vector<Frame> frames = resolve_frames({.returns = {*question.first_read}, .faulted = true});
    const auto own = std::ranges::find(frames, Owner::User, [](const Frame& frame) { return frame.location.owner; });
    if (own != frames.end()) question.reads.first = own->location;
  }
  return question.reads;
}

}  // namespace cuvet::debuginfo
