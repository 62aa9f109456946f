#pragma once

// Names what lies at an address, or holds a pointer, from a snapshot of the frames of one call.

#include <optional>
#include <vector>

#include "rules/program_info.h"
#include "src/debuginfo/call_stack.h"
#include "src/debuginfo/expression.h"
#include "src/debuginfo/source_text.h"

namespace cuvet::debuginfo {

// A variable with a name, a type and an extent, at some offset of which something is sought.
struct Whole {
  std::string name;
  const Type* type = nullptr;
  Address address = 0;  // 0 unless all of it lies in memory
  Location declared;

  Variable part(std::uint64_t offset) const;
};

class Variables {
 public:
  Variables(const CallStack& stack, const std::vector<Frame>& frames, const Snapshot& snapshot, SourceFiles& sources);

  // Adds a pointer that lies outside the snapshot's memory.
  void add_pointer(const Variable& variable, Address value);

  std::optional<Variable> on_stack(Address address) const;
  // `block` is the allocation around the address, if any; it bounds how far a pointer may be indexed.
  std::optional<Variable> behind_pointer(Address address, const Range& block) const;
  std::vector<Variable> pointers_into(Address first, Address last) const;

 private:
  struct Local {
    Whole whole;
    std::vector<Piece> pieces;
    const Frame* frame = nullptr;
    bool may_lend_slot = false;
    bool optimised = false;
  };
  struct Held {
    Variable variable;
    Address value = 0;
    const Frame* frame = nullptr;  // whose code can name it
    bool sequence = false;         // a container, whose elements are indexed
  };
  void add_locals(const Frame& frame, const FrameContext& context, Object& object);
  void add_pointers_in(const Whole& whole, const Piece& piece, const Frame& frame, int depth);
  void add_pointer_at(const Whole& whole, std::uint64_t offset, Address value, const Frame& frame, int depth);
  int rank(const Held& held) const;

  const std::vector<Frame>& frames_;
  const Snapshot& snapshot_;
  SourceFiles& sources_;
  std::vector<Local> locals_;  // of inner frames and scopes first
  std::vector<Held> pointers_;
};

// Where a variable is declared, in the function of `frame`.
Location declaration_of(const Die& variable, const Location& frame);

}  // namespace cuvet::debuginfo
