#include "src/debuginfo/data_flow.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/slots.h"
#include "src/debuginfo/uses.h"

namespace cuvet::debuginfo {
namespace {

constexpr Address kStackArguments = 32;  // bytes

// A result in a register or a private slot is seen only by the code that is handed it. Once it is in a global or a
// member, every function of the user's is read, and whatever might reach it by an unknown pointer is a doubt.
class ResultUse : public Question {
 public:
  explicit ResultUse(bool under_main) : under_main_(under_main) {}

 private:
  bool needs_snapshot() const override { return false; }

  bool outlives_main(MachineState& state) override {
    for (const Address global : globals_) state.forget({global, global + 1});
    return true;
  }

  Value load(const Step&, const Operand& operand, std::optional<Address> address, MachineState& state) override {
    if (address) return state.load(*address, operand.size / 8);
    const bool is_float = operand.element_count == 1 && (operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
                                                         operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT64);
    unsure |= in_member_ && operand.size != 64 && !is_float && state.holds_in_memory();
    return {};
  }

  bool store(const Step& step, const Operand& operand, std::optional<Address> address) override {
    Object& object = *step.place.object;
    const auto global = step.instruction.absolute(operand);
    if (global && is_never_read(object, *global)) return false;
    if (global && under_main_ && is_read_only_under_main(object, *global)) {
      globals_.push_back(*global + step.place.bias);
    } else if (!address || !is_private(step, operand)) {
      in_member_ = true;
      // Another thread may be watching a global.
      unsure |= !address || global || operand.size == 64;
    }
    return true;
  }

  static bool is_private(const Step& step, const Operand& operand) {
    return operand.mem.base == ZYDIS_REGISTER_RBP && operand.mem.index == ZYDIS_REGISTER_NONE &&
           is_private_slot(*step.place.object, step.instruction.address, operand.mem.disp.value);
  }

  void index() override { done = true; }
  void push() override { unsure = true; }

  Holds compute(const Step&, std::span<const Value> inputs) override {
    done |= any_holds(inputs);
    return Holds::No;
  }

  bool concerns(const Callee& callee, const MachineState& state) const override {
    return (in_member_ || !globals_.empty()) && state.holds_in_memory() &&
           owner_of_symbol(callee.name) != Owner::Toolkit;
  }

  void skip(const CodeAddress&, const Callee& callee, bool is_cuda, MachineState& state) override {
    done |= is_passed(state);
    if (is_cuda || !state.holds_in_memory()) return;
    // Exceptions are not followed to their handlers.
    if (!globals_.empty()) unsure |= starts_with_any(callee.name, {"__cxa_throw", "__cxa_rethrow"});
    if (!in_member_) return;
    if (callee.name == "exit") {
      unsure |= state.holds_outside_stack();
    } else if (contains_any(callee.name, {"printf"})) {
      const Address top = state[kRsp].known.value_or(0);
      unsure |= state.holds_in({top, top + kStackArguments});
    } else {
      unsure |= !is_self_contained(callee.name) && owner_of_symbol(callee.name) != Owner::Toolkit;
    }
  }

  bool under_main_;
  bool in_member_ = false;
  std::vector<Address> globals_;
};

}  // namespace

Use find_result_use(const CallStack& stack, const Snapshot& snapshot) {
  bool under_main = false;
  for (std::size_t frame = 0; frame < stack.returns.size(); ++frame) under_main |= stack.is_in_main(frame);
  MachineState state(snapshot.memory);
  state[kRax].holds = Holds::Yes;
  ResultUse question(under_main);
  follow(question, stack, snapshot, std::move(state));
  return question.use();
}

}  // namespace cuvet::debuginfo
