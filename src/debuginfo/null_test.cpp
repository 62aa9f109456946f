#include "src/debuginfo/data_flow.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/uses.h"

namespace cuvet::debuginfo {
namespace {

class NullTest : public Question {
  Value load(const Step&, const Operand& operand, std::optional<Address> address, MachineState& state) override {
    if (address) return state.load(*address, operand.size / 8);
    return {std::nullopt, operand.size == 64 ? Holds::Maybe : Holds::No};
  }

  bool store(const Step&, const Operand&, std::optional<Address> address) override {
    unsure |= !address;
    return true;
  }

  Holds compute(const Step& step, std::span<const Value> inputs) override {
    const Holds compared = tested(step.instruction, inputs);
    done |= compared == Holds::Yes;
    unsure |= compared == Holds::Maybe || (step.instruction.vector_at(0) && any_holds(inputs));
    return Holds::No;
  }

  // What is compared with null. Compilers also ask whether a pointer is below 1.
  static Holds tested(const Instruction& instruction, std::span<const Value> inputs) {
    if (instruction.is(ZYDIS_MNEMONIC_TEST) && instruction.names_one_register_twice()) return inputs[0].holds;
    if (!instruction.is(ZYDIS_MNEMONIC_CMP)) return Holds::No;
    const auto against = [](const Value& value, const Value& other) {
      return other.known && *other.known <= 1 ? value.holds : Holds::No;
    };
    return std::max(against(inputs[0], inputs[1]), against(inputs[1], inputs[0]));
  }

  bool concerns(const Callee& callee, const MachineState& state) const override {
    if (state.holds_outside_stack() && owner_of_symbol(callee.name) == Owner::User) return true;
    return std::ranges::any_of(kArguments, [&](Register number) {
      const auto pointer = state[number].known;
      return pointer && state.holds_in({*pointer, *pointer + kObjectReach});
    });
  }

  void skip(const CodeAddress&, const Callee& callee, bool is_cuda, MachineState& state) override {
    const bool indirect = callee.address == 0 && callee.name.empty();
    unsure |= !is_cuda && (is_passed(state) || (indirect && concerns(callee, state)));
  }
};

}  // namespace

Use find_null_test(const CallStack& stack, const Snapshot& snapshot, Address out) {
  MachineState state(snapshot.memory);
  state.store(out, sizeof(Address), {std::nullopt, Holds::Yes});
  NullTest question;
  follow(question, stack, snapshot, std::move(state));
  return question.use();
}

}  // namespace cuvet::debuginfo
