#include "src/debuginfo/call_stack.h"

#include "src/debuginfo/machine_code.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"

namespace cuvet::debuginfo {
namespace {

constexpr int kMaxTailCalls = 4;

// What the next frame inwards runs.
struct Destination {
  Address address = 0;
  std::string_view name;

  bool is(const Callee& callee) const {
    if (address != 0 && callee.address == address) return true;
    // The runtime's symbols have suffixes such as _v2 and _ptsz.
    return !name.empty() && callee.name.starts_with(name) &&
           (callee.name.size() == name.size() || callee.name[name.size()] == '_');
  }
};

using Jumps = std::vector<Address>;  // innermost first

// Each chain of tail calls from a function to the destination.
std::vector<Jumps> tail_calls(Object& object, Address function, const Destination& destination, int depth = 0) {
  const Range range = object.file().function_around(function);
  std::vector<Jumps> chains;
  if (range.begin != function || depth == kMaxTailCalls) return chains;
  for (const Instruction& instruction : Instructions(object, range)) {
    if (!instruction.is_jump() || range.contains(instruction.absolute(instruction.operands[0]).value_or(0))) continue;
    const Callee callee = callee_of(object, instruction);
    for (Jumps chain :
         destination.is(callee) ? std::vector<Jumps>(1) : tail_calls(object, callee.address, destination, depth + 1)) {
      chain.push_back(instruction.address);
      chains.push_back(std::move(chain));
    }
  }
  return chains;
}

// Whether `stub` is nvcc's stub for a kernel of this name: it is called after the kernel's mangled name.
bool is_stub_of(const std::string& stub, std::string_view kernel) {
  const std::string name(base_name(kernel));
  return stub.ends_with("stub_" + name) ||
         contains_any(stub, {std::to_string(name.size()) + name, "stub_" + name + "<"});
}

class Resolver {
 public:
  explicit Resolver(const CallStack& stack) : stack_(stack) {}

  std::vector<Frame> run() {
    for (std::size_t index = 0; index < stack_.returns.size(); ++index) {
      Object* object = stack_.returns[index].object;
      if (object == nullptr) {
        frames_.push_back({.location = {.owner = Owner::System}, .index = index});
        continue;
      }
      if (object->owner() == Owner::User) {
        name_library_entry(*object, index);
        add_tail_calls(*object, index);
      }
      add_frames(*object, stack_.pc(index), index);
    }
    add_script();
    return std::move(frames_);
  }

 private:
  Destination called_from(std::size_t index) const {
    if (index == 0) return {0, stack_.faulted ? std::string_view() : stack_.api};
    Object* inner = stack_.returns[index - 1].object;
    if (inner != stack_.returns[index].object) return {};
    return {inner->file().function_around(stack_.pc(index - 1)).begin, ""};
  }

  // The C library exports no symbol for the memcpy that it picks for this processor, but the call says what it is.
  void name_library_entry(Object& caller, std::size_t index) {
    if (index == 0 || stack_.returns[index - 1].object == &caller || !frames_.back().location.function.empty()) return;
    frames_.back().location.function =
        display_name(signature_of(callee_before(caller, stack_.returns[index].address).name).name);
  }

  void add_tail_calls(Object& object, std::size_t index) {
    const Destination destination = called_from(index);
    if (destination.address == 0 && destination.name.empty()) return;
    const Callee callee = callee_before(object, stack_.returns[index].address);
    if (destination.is(callee)) return;
    const auto chains = tail_calls(object, callee.address, destination);
    if (chains.empty()) return;
    const std::size_t first = frames_.size();
    for (const Address jump : chains[0]) add_frames(object, jump, Frame::kNotOnStack);
    const auto same_lines = [&](const Jumps& chain) { return lines_of(object, chain) == lines_of(object, chains[0]); };
    if (!std::ranges::all_of(chains, same_lines)) frames_.resize(first);
  }

  static std::vector<std::uint32_t> lines_of(Object& object, const Jumps& chain) {
    std::vector<std::uint32_t> lines;
    for (const Address jump : chain) {
      for (const Activation& activation : object.debug_info().activations_at(jump))
        lines.push_back(activation.place.line);
    }
    return lines;
  }

  void add_frames(Object& object, Address pc, std::size_t index) {
    auto activations = object.debug_info().activations_at(pc);
    if (activations.empty()) activations.emplace_back();
    const Symbol* symbol = object.symbol_at(pc);
    for (Activation& activation : activations) {
      Frame frame{{activation.place.file, activation.place.line, "", object.path(), object.owner()},
                  index,
                  std::move(activation.scopes),
                  activations.back().function};
      const bool inlined = &activation != &activations.back();
      if (!inlined && symbol != nullptr) frame.symbol = symbol->name;
      frame.full_name = activation.function ? object.debug_info().qualified_name(activation.function)
                                            : signature_of(frame.symbol).name;
      frame.location.function = display_name(frame.full_name);
      if (object.owner() == Owner::User) frame.location.owner = owner_of(frame);
      const bool registered = !inlined && symbol != nullptr && frame.location.owner == Owner::User &&
                              object.stands_for_device_entity(symbol->range.begin);
      if (registered || (inlined && launches_itself(frame))) frame.location.owner = Owner::Toolkit;
      frames_.push_back(std::move(frame));
    }
  }

  static Owner owner_of(const Frame& frame) {
    if (frame.location.file.empty())
      return frame.scopes.empty() ? owner_of_symbol(frame.symbol) : owner_of_function(frame.location.function);
    const Owner by_name = owner_of_function(frame.location.function);
    return by_name != Owner::User ? by_name : owner_of_source(frame.location.file);
  }

  // On the host, a kernel's name belongs to a function that calls its stub, on a line of the kernel's own.
  bool launches_itself(const Frame& frame) const {
    if (frames_.empty()) return false;
    const std::string& inner = frames_.back().location.function;
    return is_launch_stub(inner) && is_stub_of(inner, frame.location.function);
  }

  void add_script() {
    if (stack_.script.file.empty()) return;
    const auto interpreter =
        std::ranges::find_if(frames_, [](const Frame& frame) { return is_python_interpreter(frame.location.object); });
    frames_.insert(interpreter, {stack_.script});
  }

  const CallStack& stack_;
  std::vector<Frame> frames_;
};

}  // namespace

std::vector<CodeAddress> CallStack::users_code() const {
  std::vector<CodeAddress> places;
  for (std::size_t i = 0; i < returns.size(); ++i) {
    const CodeAddress& place = returns[i];
    if (place.object != nullptr && place.object->owner() == Owner::User)
      places.push_back({place.object, place.bias, pc(i)});
  }
  return places;
}

Location users_line_at(const CodeAddress& instruction) {
  const std::vector<Frame> frames = resolve_frames({.returns = {instruction}, .faulted = true});
  const auto own = std::ranges::find(frames, Owner::User, [](const Frame& frame) { return frame.location.owner; });
  return own != frames.end() ? own->location : frames.empty() ? Location{} : frames.front().location;
}

std::vector<Frame> resolve_frames(const CallStack& stack) { return Resolver(stack).run(); }

}  // namespace cuvet::debuginfo
