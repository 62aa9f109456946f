#pragma once

#include <string>
#include <vector>

#include "rules/finding.h"
#include "src/debuginfo/object.h"

namespace cuvet::debuginfo {

// A StackSeen, with its addresses bound to the objects that were loaded at the time.
struct CallStack {
  std::vector<CodeAddress> returns;  // innermost first
  bool faulted = false;              // the first address is an instruction's own, not that of the one after it
  std::string api;                   // the CUDA function that it calls, if any
  Location script;                   // no file unless Python led here

  // An address inside the instruction that a frame is at.
  Address pc(std::size_t frame) const { return returns[frame].address - (frame == 0 && faulted ? 0 : 1); }
  // Addresses in the user's code, whose units know the types and globals that the call can involve.
  std::vector<CodeAddress> users_code() const;
  bool is_in_main(std::size_t frame) const {
    const Symbol* function = returns[frame].object != nullptr ? returns[frame].object->symbol_at(pc(frame)) : nullptr;
    return function != nullptr && function->name == "main";
  }
};

// One line of a stack trace.
struct Frame {
  static constexpr std::size_t kNotOnStack = -1;

  Location location;
  std::size_t index = kNotOnStack;  // in CallStack::returns; a function that left by a tail call has none
  std::vector<Die> scopes;          // innermost first
  Die owner_of_frame;               // the function that this one was inlined into, or itself
  std::string_view symbol;          // unless it was inlined
  std::string full_name;            // of the function, with all template arguments
};

// Innermost first, with inlined calls, and with the tail calls that the machine code leaves no doubt about.
std::vector<Frame> resolve_frames(const CallStack& stack);
// The innermost line of the user's that an instruction belongs to; failing that, its own.
Location users_line_at(const CodeAddress& instruction);

}  // namespace cuvet::debuginfo
