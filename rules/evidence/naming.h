#pragma once

// The program's own names and types for pointers and buffers.

#include <algorithm>
#include <optional>
#include <string>

#include "rules/model/run.h"

namespace cuvet::rules {

// What a buffer holds.
struct Element {
  std::uint64_t size = 0;      // 0 when not known
  const Type* type = nullptr;  // null if only the size is known
  std::string evidence;        // such as "`d_from` is a `double*`"

  explicit operator bool() const { return size != 0; }
  // "doubles", "`Cell` elements", "4-byte elements"
  std::string plural() const;
  // "100 doubles (800 bytes)", or "800 bytes"
  std::string amount(std::uint64_t bytes) const;
  // "sizeof(double)", or "the element's size (8)"
  std::string size_text() const;
};

// One of a launch's arguments, or a field of one that is a struct.
struct Argument {
  std::size_t index = 0;
  std::string field;  // such as "coeff"
  const Type* type = nullptr;
  bool whole = false;  // not part of a struct
};

// What a pointer or array holds, through arrays of arrays; null for void and unknown types.
const Type* element_type(const Type* type);

// The name of the field at a byte of an array of `type`, such as "rows"; empty if it has no fields.
std::string field_at(const Type& type, std::uint64_t offset);
// Whether a host heap block was made by `new`, as those of containers are, and so was sized by its type.
bool comes_from_new(Run& run, const Pointer& block);

Argument argument_at(Run& run, KernelId kernel, std::uint64_t offset);
// "argument 2 (`weight`)"
std::string argument_phrase(Run& run, const LaunchRecord& record, std::uint64_t offset);
// The values of the arguments that may be integers.
struct Integers : std::vector<std::uint64_t> {
  bool has(std::uint64_t value) const { return std::find(begin(), end(), value) != end(); }
};
Integers integer_arguments(Run& run, const Launch& launch);

// The following give an empty string when there is no name.
std::string variable_name(std::string_view symbol);
std::string name_of(Run& run, const Allocation& allocation);
// Prefers a variable that is in scope at the call.
std::string name_of(Run& run, CallId call, const Pointer& pointer);
// Of the whole buffer that the pointer is in.
std::string buffer_name_of(Run& run, CallId call, Pointer pointer);
// Prefers the argument as it is written.
std::string name_of(Run& run, const Call& call, const Side& side);
// Of the pointer's field in what was copied, such as "orders[0].items".
std::string name_of(Run& run, const Crossing& crossing);

// By the variable that got the address, or the template that allocated it.
Element declared_element(Run& run, const Allocation& allocation);
// By the variables that are in scope at the call.
Element declared_element(Run& run, CallId call, const Pointer& pointer);
// By the kernel's signature, or else its accesses.
Element kernel_element(Run& run, KernelId kernel, std::uint64_t argument_offset);
// The best of those, with `launch` or else the allocation's last launch.
Element element_of(Run& run, const Allocation& allocation, const LaunchRecord* launch = nullptr);

}  // namespace cuvet::rules
