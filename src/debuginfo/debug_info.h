#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "src/debuginfo/die.h"
#include "src/debuginfo/elf_file.h"

namespace cuvet::debuginfo {

struct SourceLine {
  std::string file;
  std::uint32_t line = 0;
};

// One call of a function, inlined or not, and where in that function the program is.
struct Activation {
  Die function;
  SourceLine place;
  std::vector<Die> scopes;  // its blocks around the address, innermost first, then the function
};

// The variables and parameters of these scopes, in their order.
std::vector<Die> variables_in(const std::vector<Die>& scopes);

// The DWARF of one object. Only the units that a question touches are read, so its size does not matter.
class DebugInfo {
 public:
  // `code` says which addresses the linker kept.
  DebugInfo(Elf* debug_file, const ElfFile& code);
  ~DebugInfo();

  // Innermost first; the last is the function that holds the code. None without debug information.
  std::vector<Activation> activations_at(Address pc);
  // With its namespaces, classes and enclosing functions.
  std::string qualified_name(const Die& die);
  static SourceLine declared_at(const Die& die);

  // These look in the unit that holds `pc`, which knows whatever the code there can name.
  Die type_named(Address pc, std::string_view name);
  Die global_variable(Address pc, const Symbol& symbol);
  Die global_named(Address pc, std::string_view name);

 private:
  struct Unit;
  struct UnitRange {
    Range range;
    Die root;
  };

  Unit* unit_at(Address pc);
  Unit& unit_of(const Die& die);

  const ElfFile& code_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::vector<UnitRange> ranges_;  // sorted
  std::unordered_map<Dwarf_CU*, std::unique_ptr<Unit>> units_;
};

}  // namespace cuvet::debuginfo
