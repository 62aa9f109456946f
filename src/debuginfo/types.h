#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "rules/program_info.h"
#include "src/debuginfo/die.h"

namespace cuvet::debuginfo {

// Makes and owns Types. A reference is a Pointer whose name ends in '&'; a union is Other, since which of its members
// is in use cannot be told.
class TypeTable {
 public:
  // No entry means void.
  const Type& from(const Die& die);
  // Reads qualifiers, pointers, arrays, and C++'s and CUDA's own types. `find` gives the entry for any other name.
  const Type* parse(std::string_view spelling, const std::function<Die(std::string_view)>& find);

 private:
  const Type& declare(Die die, int depth);
  const Type& declare_array(const Die& die, int depth);
  void add_fields(Type& type, const Die& die);
  const Type* builtin(std::string_view name);
  const Type* vector_type(std::string_view name);
  const Type& pointer_to(const Type& target, char sign);
  const Type& array_of(const Type& element, std::uint64_t count);

  std::deque<Type> types_;
  std::unordered_map<const void*, const Type*> by_entry_;
  std::map<std::string, const Type*, std::less<>> builtins_;
  std::map<std::pair<const Type*, char>, const Type*> pointers_;
  std::map<std::pair<const Type*, std::uint64_t>, const Type*> arrays_;
  // Fields are read afterwards, because following them at once would recurse through all of a program's types.
  std::vector<std::pair<Type*, Die>> without_fields_;
};

inline bool is_reference(const Type& type) { return type.kind == Type::Kind::Pointer && type.name.ends_with('&'); }

}  // namespace cuvet::debuginfo
