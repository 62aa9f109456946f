#include <set>

#include "src/debuginfo/data_flow.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/read_extent.h"
#include "src/debuginfo/uses.h"

namespace cuvet::debuginfo {
namespace {

// How far into an object, such as a vector, the pointer to its data is looked for.
constexpr Address kHolderReach = 128;
// How many bytes of code may lie between a comparison and the use of its flags.
constexpr Address kFlagsReach = 64;

// No memory is at these, so they can mark a state. Merging keeps the first if any path has it, and the second if all
// do.
constexpr Range kMayHaveWaited{8, 9};
constexpr Address kHasRead = 16;

bool may_wait(const Callee& callee) {
  return !is_self_contained(callee.name) &&
         !is_one_of(callee.name, {"cudaGetLastError", "cudaPeekAtLastError", "cudaGetErrorString", "cudaEventRecord",
                                  "_ZN4dim3C1Ejjj", "_ZN4dim3C2Ejjj"});
}

// How many of the general registers a function of the system's takes, at most; absent for any other function.
std::optional<std::size_t> arguments_taken(const CodeAddress& place, const Callee& callee, const MachineState& state) {
  if (!is_self_contained(callee.name)) return std::nullopt;
  if (!contains_any(callee.name, {"printf"}))
    return starts_with_any(callee.name, {"_ZNSols", "_ZNSo9_M_insert"}) ? 2 : 1;
  const std::size_t format = (contains_any(callee.name, {"fprintf"}) ? 1 : 0) + (callee.name.ends_with("_chk") ? 1 : 0);
  const auto text = place.object->file().bytes_at(state[kArguments[format]].known.value_or(0) - place.bias);
  if (text.empty()) return std::nullopt;
  return std::min(format + 1 + std::count(text.begin(), std::ranges::find(text, 0), '%'), std::size(kArguments));
}

// The global that the call's first argument was just loaded from, or 0.
Address global_behind_first_argument(const CodeAddress& place) {
  std::array<Address, kRegisterCount> sources{};
  const Address begin = place.object->file().function_around(place.address - 1).begin;
  for (const Instruction& instruction : Instructions(*place.object, {begin, begin != 0 ? place.address : 0})) {
    if (instruction.is_call() && instruction.next() != place.address) sources = {};
    const auto to = instruction.register_at(0), from = instruction.register_at(1);
    if (!to) continue;
    const bool loads = instruction.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY;
    const Address source = loads  ? instruction.absolute(instruction.operands[1]).value_or(0)
                           : from ? sources[*from]
                                  : 0;
    sources[*to] = instruction.is(ZYDIS_MNEMONIC_MOV) ? source : 0;
  }
  return sources[kRdi] != 0 ? sources[kRdi] + place.bias : 0;
}

// Holds::Yes is an element of the buffer. Only reads whose address can be worked out are seen.
class BufferReads : public Question {
 public:
  BufferReads(const CallStack& stack, const Range& buffer, std::size_t last_frame)
      : buffer_(buffer), last_frame_(last_frame), extent_(stack, buffer) {}

  HostReads answer() {
    reads_.end = extent_.end();
    reads_.open_ended |= extent_.has_loops();
    if (first_) {
      reads_.first = users_line_at(*first_);
      reads_.first_is_early = !unsure && !may_be_skipped_ && !after_waits_.contains(first_->address) &&
                              !extent_.may_poll(*first_->object, decides_) &&
                              (!first_in_callee_ || extent_.advances(first_->address));
    }
    return reads_;
  }

 private:
  bool is_open(const MachineState&) const override { return true; }
  bool points_into_buffer(const Value& value) const { return buffer_.contains(value.known.value_or(0)); }

  Value load(const Step& step, const Operand& operand, std::optional<Address> address, MachineState& state) override {
    const Address site = step.instruction.address;
    const std::uint64_t width = operand.size / 8;
    if (state.holds_in(kMayHaveWaited)) after_waits_.insert(site);
    if (first_ && first_->address == site) state.store(kHasRead, 1, {1});
    if (!address) {
      const auto base = general_register(operand.mem.base);
      reads_.open_ended |= base && points_into_buffer(state[*base]);
      extent_.note_lost_read(site);
      return {};
    }
    if (!buffer_.contains(*address) || step.frame > last_frame_ || state.was_stored({*address, *address + 1})) {
      return state.load(*address, width);
    }
    extent_.note_read(site, *address, width);
    if (!first_) {
      first_ = {step.place.object, step.place.bias, site};
      reads_.first_offset = *address - buffer_.begin;
      reads_.first_width = step.instruction.vector_at(0) ? 0 : width;
      first_in_callee_ = step.in_callee;
      state.store(kHasRead, 1, {1});
    }
    return {std::nullopt, Holds::Yes};
  }

  bool store(const Step&, const Operand&, std::optional<Address> address) override {
    reads_.computed |= !address;
    return true;
  }

  void index() override { reads_.computed = true; }

  Holds compute(const Step& step, std::span<const Value> inputs) override {
    const Value &left = inputs[0], &right = inputs[1];
    const bool compares = step.instruction.is(ZYDIS_MNEMONIC_CMP);
    if (compares && left.known && right.known) extent_.note_comparison(step, *left.known, *right.known);
    if (step.instruction.is(ZYDIS_MNEMONIC_ADD)) {
      reads_.open_ended |= (points_into_buffer(left) && !right.known) || (points_into_buffer(right) && !left.known);
    }
    if (!first_ && (compares || step.instruction.is(ZYDIS_MNEMONIC_TEST))) note_condition(left, right);
    if (!any_holds(inputs)) return Holds::No;
    if (step.instruction.info.meta.category == ZYDIS_CATEGORY_DATAXFER ||
        contains_any(ZydisMnemonicGetString(step.instruction.info.mnemonic), {"shuf", "unpck", "extr", "ins"})) {
      return Holds::Yes;
    }
    decides_ |= step.instruction.info.cpu_flags->modified != 0 &&
                (step.instruction.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0;
    if (compares && right.known) reads_.compared_with = *right.known;
    (is_zero_test(step, left, right) ? reads_.tested : reads_.computed) = true;
    return Holds::No;
  }

  // A test on the way to the first read may skip it, unless it starts a loop or looks at the launch's error.
  void note_condition(const Value& left, const Value& right) {
    constexpr std::uint64_t kFewestRounds = 3;
    const bool starts_loop = left.known && right.known && std::max(*left.known, *right.known) >= kFewestRounds;
    if (!starts_loop && !std::exchange(has_error_to_test_, false)) may_be_skipped_ = true;
  }

  static bool is_zero_test(const Step& step, const Value& left, const Value& right) {
    const Instruction& instruction = step.instruction;
    if (instruction.is(ZYDIS_MNEMONIC_TEST)) return true;
    if (!instruction.is(ZYDIS_MNEMONIC_CMP) && !instruction.is(ZYDIS_MNEMONIC_PCMPEQD) &&
        !instruction.is(ZYDIS_MNEMONIC_VPCMPEQD)) {
      return false;
    }
    if (left.known == 0 || right.known == 0) return true;
    if (right.known != 1) return false;
    // Compilers count zeros by the carry from subtracting 1.
    for (const Instruction& next :
         Instructions(*step.place.object, {instruction.next(), instruction.next() + kFlagsReach})) {
      if (next.info.cpu_flags->tested != 0) return next.info.cpu_flags->tested == ZYDIS_CPUFLAG_CF;
    }
    return false;
  }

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

  void skip(const CodeAddress& place, const Callee& callee, bool is_cuda, MachineState& state) override {
    if (may_wait(callee) && state.load(kHasRead, 1).known != 1)
      state.store(kMayHaveWaited.begin, 1, {std::nullopt, Holds::Yes});
    has_error_to_test_ |= is_one_of(callee.name, {"cudaGetLastError", "cudaPeekAtLastError"});
    reads_.assigned |= state.was_stored(buffer_);
    if (is_cuda || callee.name == "free" || starts_with_any(callee.name, {"_Zdl", "_Zda"})) return;
    const auto taken = arguments_taken(place, callee, state);
    for (const Register number : std::span(kArguments).first(taken.value_or(std::size(kArguments)))) {
      // After a test, what is left in a register is not taken for an argument by guess.
      reads_.computed |= state[number].holds == Holds::Yes && (taken || !reads_.tested);
      reads_.open_ended |= points_into_buffer(state[number]);
    }
    if (is_one_of(callee.name, {"memcmp", "bcmp", "memcpy", "memmove", "fwrite", "write"}) ||
        callee.name.starts_with("_ZNSo5write")) {
      note_bulk_read(callee, state);
    }
  }

  void note_bulk_read(const Callee& callee, const MachineState& state) {
    for (const Register number : {kRdi, kRsi}) {
      const Address pointer = state[number].known.value_or(0);
      if (!buffer_.contains(pointer)) continue;
      const std::uint64_t unit = callee.name == "fwrite" ? state[kRsi].known.value_or(1) : 1;
      extent_.reach(pointer - buffer_.begin + unit * state[kRdx].known.value_or(buffer_.end - pointer));
      reads_.computed = true;
    }
  }

  Range buffer_;
  std::size_t last_frame_;  // in which the buffer exists
  ReadExtent extent_;
  HostReads reads_;
  std::optional<CodeAddress> first_;
  bool first_in_callee_ = false;  // its caller may be polling
  bool decides_ = false;          // elements are compared
  bool may_be_skipped_ = false, has_error_to_test_ = false;
  std::set<Address> after_waits_;  // instructions that read memory
};

}  // namespace

HostReads find_reads(const CallStack& stack, const Snapshot& snapshot, const Range& buffer) {
  const auto owner = std::ranges::find_if(snapshot.frames, [&](const FrameState& frame) {
    return Range{frame.registers[kRsp], frame.cfa}.contains(buffer.begin);
  });
  MachineState state(snapshot.memory);
  // A snapshot has no globals.
  if (stack.api == "cudaMemcpy" && !stack.returns.empty() && stack.returns.front().object != nullptr) {
    if (const Address global = global_behind_first_argument(stack.returns.front()))
      state.store(global, sizeof(Address), {buffer.begin});
  }
  BufferReads question(stack, buffer, owner - snapshot.frames.begin());
  follow(question, stack, snapshot, std::move(state));
  return question.answer();
}

}  // namespace cuvet::debuginfo
