#pragma once

// What rules may ask about the host program. Answers are cached, but the first about an object may read its debug
// information, so ask only once the events alone make a mistake possible.

#include <optional>
#include <string>
#include <vector>

#include "interposer/events.h"
#include "rules/finding.h"

namespace cuvet {

// Typedefs and qualifiers are seen through. Types live as long as the ProgramInfo.
struct Type {
  enum class Kind : std::uint8_t { Void, Bool, Signed, Unsigned, Float, Enum, Pointer, Struct, Array, Other };
  struct Field {
    std::string name;  // empty for a base class
    std::uint64_t offset = 0;
    const Type* type = nullptr;
  };
  Kind kind = Kind::Other;
  std::string name;              // as the user would write it
  std::uint64_t size = 0;        // 0 when not known
  const Type* target = nullptr;  // what a Pointer points at, or an Array's element
  std::vector<Field> fields;
};

// The innermost part of a value that holds some byte.
struct Member {
  std::string path;  // such as "[3].items" or ".rows"; empty for the value itself
  const Type* type = nullptr;
  std::uint64_t offset = 0;  // where that part starts
};
Member member_at(const Type& type, std::uint64_t offset);

// A variable, or a field or element reached from one.
struct Variable {
  std::string name;  // such as "d_from", "table->weight" or "rows[2]"
  const Type* type = nullptr;
  Address address = 0;  // 0 if it is in a register
  // The whole declared variable around it, when that is on a stack or global. Its size is 0 when in doubt.
  Address outer_address = 0;
  std::uint64_t outer_size = 0;
  std::string outer_name;
  const Type* outer_type = nullptr;
  Location declared;
};

struct GlobalSymbol {
  std::string name;
  Address address = 0;
  std::uint64_t size = 0;
  bool device_variable = false;  // the host's placeholder for a __device__ or __constant__ variable
};

struct Initializer {
  std::string text;
  Location location;
};

enum class Use : std::uint8_t { Used, Discarded, Unknown };

// What host code is seen to do with a buffer. It may do more, through pointers that cannot be worked out.
struct HostReads {
  bool tested = false;              // it compares elements with zero
  bool computed = false;            // it uses them in any other way
  std::uint64_t end = 0;            // how far the reads are seen to go, to within an element; 0 if none is seen
  bool open_ended = false;          // a loop or a library may take them further
  std::uint64_t compared_with = 0;  // the last constant
  bool assigned = false;            // it writes to the buffer too
  Location first;
  std::uint64_t first_offset = 0;
  std::uint64_t first_width = 0;  // 0 for a vector, which may hold elements of any width
  // The first read is made on no condition, before anything that may wait for the device, and it is not polling.
  bool first_is_early = false;

  // Whether the program shows that it wants just this many bytes, or fewer.
  bool stay_within(std::uint64_t bytes, std::uint64_t element_size) const {
    return end != 0 && end <= bytes && (!open_ended || end + element_size >= bytes);
  }
};

class ProgramInfo {
 public:
  virtual ~ProgramInfo() = default;

  // Innermost first, inlined calls included.
  virtual const std::vector<Location>& frames(StackId stack) = 0;
  // The innermost frame in the user's own code; failing that, the best that there is.
  virtual Location locate(StackId stack) = 0;
  // Where that frame's call returns to, which stands in for a missing line; 0 if it is not known to be the user's.
  virtual Address call_site(StackId stack) = 0;
  // Whether the CUDA call was made by a vendor's library or a Python package, and not by the user's program.
  virtual bool made_by_library(StackId stack) = 0;
  // Whose source file this is. For a kernel's line, which comes from PTX and has no stack.
  virtual Owner owner_of(const std::string& file) = 0;

  // Whether the machine code looks at the call's result, through wrappers, tail calls and stores.
  virtual Use result_use(CallId call, StackId stack) = 0;
  // Whether the code after an allocation compares the pointer stored at `out` with null, before or after using it.
  virtual Use null_test(CallId call, StackId stack, Address out) = 0;

  // The next three need the call's Snapshot, which is kept for good for the first calls from each stack.
  // What the code after a call does with host memory, until it assigns to it.
  virtual HostReads reads_after(CallId call, Address begin, Address end) = 0;
  // What lives at an address: the innermost field there, also behind a pointer variable (`&table->weight`).
  virtual std::optional<Variable> variable_at(CallId call, Address address) = 0;
  // The pointer variables, fields and containers (std::vector, smart pointers) whose pointer is in [first, last],
  // the likeliest to be the call's argument first. A container has its own name and its element pointer's type.
  virtual std::vector<Variable> pointers_into(CallId call, Address first, Address last) = 0;

  // The T of a cudaMalloc<T>, or of a std::allocator<T> or the like, on the stack. Symbols alone can give it.
  virtual const Type* allocated_type(StackId stack) = 0;
  // A type of the program's by its name, as a kernel's signature spells it. Built-in ones need no debug information.
  virtual const Type* type_named(const std::string& name) = 0;
  virtual std::optional<GlobalSymbol> global_at(Address address) = 0;
  // The name of the function that starts at an address; empty if none does.
  virtual std::string function_at(Address address) = 0;
  // Where the functions on the stack, or those that they call by name, assign to a part of a global.
  virtual std::optional<Location> assignment_to(StackId stack, const GlobalSymbol& global) = 0;
  // Whether those functions have a call like cudaMemcpyToSymbol(x, &x), run or not.
  virtual bool copies_onto_itself(StackId stack, const GlobalSymbol& global) = 0;
  // The host's placeholder for a device variable, by its mangled name, if the code on the stack has just one.
  virtual std::optional<GlobalSymbol> placeholder_of(StackId stack, const std::string& variable) = 0;
  // The source text of each argument, if the innermost user's frame calls `api` itself and its file can be read.
  // A <<<>>> is a call of the kernel, by its plain name, and also one of cudaLaunchKernel: kernel, grid, block, all
  // arguments as one text, then shared bytes and stream where they are given.
  virtual std::vector<std::string> argument_texts(StackId stack, const std::string& api) = 0;
  // What follows the `=` in the declaration of a variable that the innermost user's frame sees. None if the source
  // changes the variable between there and the call.
  virtual std::optional<Initializer> initializer_of(StackId stack, const std::string& name) = 0;
};

}  // namespace cuvet
