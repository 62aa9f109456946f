#include "src/debuginfo/data_flow.h"

#include <set>

#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/transfer.h"

namespace cuvet::debuginfo {
namespace {

constexpr int kMaxSteps = 50000;
constexpr std::size_t kMaxCallDepth = 8;

// Frames that no snapshot describes get addresses that no process has.
constexpr Address kInventedStack = Address{1} << 60;
constexpr Address kInventedFrameSize = Address{1} << 32;

bool never_returns(std::string_view symbol) {
  return is_one_of(symbol,
                   {"exit", "_exit", "_Exit", "quick_exit", "abort", "__assert_fail", "__stack_chk_fail", "__cxa_throw",
                    "__cxa_rethrow", "_Unwind_Resume", "_ZSt9terminatev", "pthread_exit", "err", "errx"}) ||
         (symbol.starts_with("_ZSt") && contains_any(symbol, {"__throw_"}));
}

// The runtime, and the way into it for a launch.
bool is_cuda(Object& object, const Callee& callee) {
  if (callee.name.empty()) return false;
  return callee.name.starts_with("_Z")
             ? contains_any(callee.name, {"__device_stub_"}) || object.stands_for_device_entity(callee.address)
             : owner_of_symbol(callee.name) == Owner::Toolkit;
}

struct Point {
  std::size_t frame = 0;         // of the stack at the start
  std::vector<Address> returns;  // of the calls made since
  Address pc = 0;
  bool operator<(const Point& other) const {
    return std::tie(frame, returns, pc) < std::tie(other.frame, other.returns, other.pc);
  }
  Point at(Address address) const { return {frame, returns, address}; }
};

class Search {
 public:
  Search(Question& question, const CallStack& stack, const Snapshot& snapshot)
      : question_(question), stack_(stack), snapshot_(snapshot) {}

  void run(MachineState state) {
    resume(0, std::move(state));
    while (!pending_.empty() && !question_.done) {
      const Point point = std::move(pending_.extract(pending_.begin()).value());
      run_block(point, states_.at(point));
    }
  }

 private:
  Object& object_of(const Point& point) const { return *stack_.returns[point.frame].object; }

  void reach(const Point& point, const MachineState& state) {
    if (!question_.is_open(state)) return;
    const auto [known, added] = states_.try_emplace(point, state);
    if (added || known->second.merge(state)) pending_.insert(point);
  }

  // Goes on in a frame of the stack, as the call that it made returns.
  void resume(std::size_t frame, MachineState state) {
    const bool described = frame < snapshot_.frames.size();
    const Address invented = kInventedStack + frame * kInventedFrameSize;
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if (number == kRax || number == kRdx) continue;
      state[number] = described && survives_calls(number) ? Value{snapshot_.frames[frame].registers[number]} : Value{};
    }
    const Address top = described ? snapshot_.frames[frame].registers[kRsp] : invented;
    state[kRsp] = {top};
    if (frame == 0) stack_floor_ = top - (1 << 20);
    if (described || snapshot_.frames.empty()) state.forget({stack_floor_, top});
    if (!question_.is_open(state)) return;
    // A pointer that outlives the described frames is reached in ways that we cannot work out.
    if (frame >= stack_.returns.size() || stack_.returns[frame].object == nullptr ||
        (question_.needs_snapshot() && !described)) {
      question_.unsure = true;
      return;
    }
    const CodeAddress& place = stack_.returns[frame];
    if (!described && place.object->file().uses_frame_pointer(stack_.pc(frame)))
      state[kRbp] = {invented + kInventedFrameSize / 2};
    reach({frame, {}, place.address}, state);
  }

  void run_block(const Point& start, MachineState state) {
    const CodeAddress& place = stack_.returns[start.frame];
    for (Address pc = start.pc; !question_.done;) {
      const auto instruction = ++steps_ <= kMaxSteps ? decode(*place.object, pc) : std::nullopt;
      if (!instruction) {
        question_.unsure = true;
        return;
      }
      pc = instruction->next();
      if (instruction->is(ZYDIS_MNEMONIC_UD2) || instruction->is(ZYDIS_MNEMONIC_HLT) ||
          instruction->is(ZYDIS_MNEMONIC_INT3))
        return;
      if (instruction->is(ZYDIS_MNEMONIC_RET)) return leave(start, std::move(state));
      if (instruction->is_call()) return call(start, *instruction, std::move(state));
      if (instruction->is_jump()) return jump(start, *instruction, std::move(state));
      transfer({place, *instruction, start.frame, !start.returns.empty()}, state, question_);
    }
  }

  void leave(Point point, MachineState state) {
    if (point.returns.empty()) return leave_frame(point.frame, std::move(state));
    if (auto& top = state[kRsp].known) state.forget({stack_floor_, *top += sizeof(Address)});
    point.pc = point.returns.back();
    point.returns.pop_back();
    reach(point, state);
  }

  void leave_frame(std::size_t frame, MachineState state) {
    if (!stack_.is_in_main(frame) || question_.outlives_main(state)) resume(frame + 1, std::move(state));
  }

  void jump(const Point& point, const Instruction& instruction, MachineState state) {
    if (instruction.is_conditional_jump()) reach(point.at(instruction.next()), state);
    const Callee target = callee_of(object_of(point), instruction);
    if (target.address != 0 && !is_cuda(object_of(point), target)) return reach(point.at(target.address), state);
    if (target.name.empty()) {
      question_.unsure |= state.holds_anywhere();
    } else if (skip_call(point, target, state)) {
      leave(point, std::move(state));
    }
  }

  void call(Point point, const Instruction& instruction, MachineState state) {
    Object& object = object_of(point);
    const Callee callee = callee_of(object, instruction);
    if (callee.address != 0 && !is_cuda(object, callee) && may_see_value(callee, state)) {
      if (point.returns.size() < kMaxCallDepth) {
        if (auto& top = state[kRsp].known) *top -= sizeof(Address);
        point.returns.push_back(instruction.next());
        return reach(point.at(callee.address), state);
      }
      question_.unsure = true;
    }
    const Range function = object.file().function_around(instruction.address);
    if (skip_call(point, callee, state) && instruction.next() != function.end)
      reach(point.at(instruction.next()), state);
  }

  bool may_see_value(const Callee& callee, const MachineState& state) const {
    // Any of these counts, since GCC keeps values in them across a call that it knows to leave them alone.
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if (!survives_calls(number) && state[number].holds == Holds::Yes) return true;
    }
    return question_.concerns(callee, state);
  }

  // Steps over a call whose code is not read, and says whether it returns.
  bool skip_call(const Point& point, const Callee& callee, MachineState& state) {
    question_.skip(stack_.returns[point.frame], callee, is_cuda(object_of(point), callee), state);
    state.clobber();
    return !never_returns(callee.name);
  }

  Question& question_;
  const CallStack& stack_;
  const Snapshot& snapshot_;
  std::map<Point, MachineState> states_;  // at the start of each block
  std::set<Point> pending_;
  Address stack_floor_ = 0;  // below every frame
  int steps_ = 0;
};

}  // namespace

void follow(Question& question, const CallStack& stack, const Snapshot& snapshot, MachineState state) {
  Search(question, stack, snapshot).run(std::move(state));
}

}  // namespace cuvet::debuginfo
