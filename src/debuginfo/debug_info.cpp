#include "src/debuginfo/debug_info.h"

#include <algorithm>
#include <filesystem>

#include "src/debuginfo/expression.h"
#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

constexpr int kMaxNesting = 128;

template <typename Visit>
void for_each_range(const Die& die, const ElfFile& code, Visit visit) {
  Dwarf_Addr base = 0;
  Range range;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(die.raw(), next, &base, &range.begin, &range.end)) > 0;) {
    // Linkers move the ranges of the code that they drop to address 0 or 1.
    if (range.begin > 1 && range.begin < range.end && code.is_code(range.begin)) visit(range);
  }
}

// With split DWARF a unit has two halves: a skeleton, which has the lines, and the entries, in a file of their own.
Die half_of(Dwarf_CU* unit, bool skeleton) {
  std::uint8_t type = 0;
  Dwarf_Die root{}, other{};
  dwarf_cu_info(unit, nullptr, &type, &root, &other, nullptr, nullptr, nullptr);
  return Die(type == (skeleton ? DW_UT_split_compile : DW_UT_skeleton) && other.addr != nullptr ? other : root);
}

std::string source_path(const Die& root, const char* file) {
  if (file == nullptr) return {};
  return (std::filesystem::path(root.text(DW_AT_comp_dir)) / file).lexically_normal();
}

SourceLine place_from(const Die& die, unsigned file_attribute, unsigned line_attribute) {
  const auto attribute = die.attribute(file_attribute);
  if (!attribute) return {};
  const Die root = half_of(attribute->cu, true);
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(root.raw(), &files, nullptr) != 0) return {};
  return {source_path(root, dwarf_filesrc(files, die.number(file_attribute).value_or(0), nullptr, nullptr)),
          static_cast<std::uint32_t>(die.number(line_attribute).value_or(0))};
}

SourceLine line_at(const Die& root, Address pc) {
  Dwarf_Line* row = dwarf_getsrc_die(root.raw(), pc);
  int line = 0;
  if (dwarf_lineno(row, &line) != 0) return {};
  return {source_path(root, dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(line)};
}

bool is_class(int tag) { return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type; }

// Appends the blocks and inlined calls in `scope` that hold `pc`, outermost first.
bool descend(const Die& scope, Address pc, std::vector<Die>& path, int depth = 0) {
  if (depth > kMaxNesting) return false;
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine) continue;
    const bool has_code = child.has(DW_AT_low_pc) || child.has(DW_AT_ranges);
    if (has_code && !child.covers(pc)) continue;
    path.push_back(child);
    if (descend(child, pc, path, depth + 1) || has_code) return true;
    path.pop_back();
  }
  return false;
}

// GCC leaves a closure's type nameless or calls it "<lambda(int)>"; Clang leaves it nameless.
bool is_closure(const Die& die) { return is_class(die.tag()) && (die.name().empty() || die.name().starts_with('<')); }

}  // namespace

std::vector<Die> variables_in(const std::vector<Die>& scopes) {
  std::vector<Die> variables;
  for (const Die& scope : scopes) {
    for (const Die& child : scope.children()) {
      if (child.tag() == DW_TAG_variable || child.tag() == DW_TAG_formal_parameter) variables.push_back(child);
    }
  }
  return variables;
}

// An index of one unit, from one walk over it. libdw's own searches miss functions in namespaces and in other
// functions.
struct DebugInfo::Unit {
  struct Scope {
    Die die;
    const void* last = nullptr;  // its last descendant
    int parent = -1;
  };
  struct Function {
    Range range;
    Die die;
  };
  std::vector<Scope> scopes;  // namespaces, classes and functions, in the file's order
  std::vector<Function> functions;
  std::vector<Die> variables;
  std::unordered_multimap<std::string_view, Die> types;  // by name, without template arguments

  const void* walk(const Die& parent, int scope, const ElfFile& code, int depth);
  void note(const Die& die, int parent_tag, const ElfFile& code);
  Die enclosing(const Die& die) const;
  Die function_at(Address pc) const;
};

void DebugInfo::Unit::note(const Die& die, int parent_tag, const ElfFile& code) {
  const int tag = die.tag();
  if (tag == DW_TAG_subprogram) {
    for_each_range(die, code, [&](const Range& range) { functions.push_back({range, die}); });
  } else if (tag == DW_TAG_variable && (parent_tag == DW_TAG_compile_unit || parent_tag == DW_TAG_namespace)) {
    variables.push_back(die);
  } else if ((is_class(tag) || tag == DW_TAG_enumeration_type) ? die.has(DW_AT_byte_size)
                                                               : tag == DW_TAG_typedef && !is_class(parent_tag)) {
    const std::string_view name = die.name();
    types.emplace(name.substr(0, name.find('<')), die);
  }
}

// Gives the last entry that it saw.
const void* DebugInfo::Unit::walk(const Die& parent, int scope, const ElfFile& code, int depth) {
  const void* last = parent.id();
  if (depth > kMaxNesting) return last;
  for (const Die& die : parent.children()) {
    const int tag = die.tag();
    note(die, parent.tag(), code);
    last = die.id();
    if (tag == DW_TAG_lexical_block) {
      last = walk(die, scope, code, depth + 1);
    } else if (tag == DW_TAG_namespace || is_class(tag) ||
               (tag == DW_TAG_subprogram && dwarf_hasattr(die.raw(), DW_AT_declaration) == 0)) {
      const int index = static_cast<int>(scopes.size());
      scopes.push_back({die, nullptr, scope});
      last = walk(die, index, code, depth + 1);
      scopes[index].last = last;
    }
  }
  return last;
}

Die DebugInfo::Unit::enclosing(const Die& die) const {
  const auto after =
      std::ranges::partition_point(scopes, [&](const Scope& scope) { return scope.die.id() < die.id(); });
  int index = static_cast<int>(after - scopes.begin()) - 1;
  while (index >= 0 && scopes[index].last < die.id()) index = scopes[index].parent;
  return index >= 0 ? scopes[index].die : Die();
}

Die DebugInfo::Unit::function_at(Address pc) const {
  const Function* function = find_around(functions, pc);
  return function != nullptr ? function->die : Die();
}

DebugInfo::DebugInfo(Elf* debug_file, const ElfFile& code)
    : code_(code),
      dwarf_(debug_file != nullptr ? dwarf_begin_elf(debug_file, DWARF_C_READ, nullptr) : nullptr, dwarf_end) {
  // Clang writes no .debug_aranges.
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    for_each_range(Die(root), code, [&](const Range& range) { ranges_.push_back({range, Die(root)}); });
  }
  // Each unit that has a copy of an inline function claims the copy that the linker kept, which is the first unit's.
  std::ranges::stable_sort(ranges_, {}, [](const UnitRange& unit) { return unit.range.begin; });
  const auto same_start = [](const UnitRange& a, const UnitRange& b) { return a.range.begin == b.range.begin; };
  ranges_.erase(std::unique(ranges_.begin(), ranges_.end(), same_start), ranges_.end());
}

DebugInfo::~DebugInfo() = default;

DebugInfo::Unit* DebugInfo::unit_at(Address pc) {
  const UnitRange* found = find_around(ranges_, pc);
  if (found == nullptr) return nullptr;
  // After link-time optimisation, the code is in a unit that declares nothing itself.
  const Die function = unit_of(found->root).function_at(pc);
  return &unit_of(function ? function.declaration() : found->root);
}

DebugInfo::Unit& DebugInfo::unit_of(const Die& die) {
  const Die root = half_of(die.unit(), false);
  auto& unit = units_[root.unit()];
  if (!unit) {
    unit = std::make_unique<Unit>();
    unit->walk(root, -1, code_, 0);
    std::ranges::stable_sort(unit->functions, {}, [](const Unit::Function& function) { return function.range.begin; });
  }
  return *unit;
}

std::vector<Activation> DebugInfo::activations_at(Address pc) {
  const UnitRange* found = find_around(ranges_, pc);
  if (found == nullptr) return {};
  const Die function = unit_of(found->root).function_at(pc);
  Activation current{{}, line_at(found->root, pc), {}};
  // A skeleton whose other half is gone still has the lines.
  if (!function) return {current};

  std::vector<Die> path{function};
  descend(function, pc, path);
  std::vector<Activation> activations;
  std::ranges::reverse(path);
  for (const Die& scope : path) {
    current.scopes.push_back(scope);
    if (scope.tag() == DW_TAG_lexical_block) continue;
    current.function = scope;
    activations.push_back(std::move(current));
    current = {{}, place_from(scope, DW_AT_call_file, DW_AT_call_line), {}};
  }
  return activations;
}

std::string DebugInfo::qualified_name(const Die& die) {
  std::string name;
  Die part = die;
  for (int depth = 0; part && depth < kMaxNesting; ++depth) {
    const Die declared = part.declaration();
    Die outer = unit_of(declared).enclosing(declared);
    std::string own(part.name());
    if (own.starts_with("operator()") && is_closure(outer)) {
      own = "lambda";
      outer = unit_of(outer).enclosing(outer);
    }
    if (!own.empty()) name.insert(0, name.empty() ? own : own + "::");
    part = outer;
  }
  return name;
}

SourceLine DebugInfo::declared_at(const Die& die) { return place_from(die, DW_AT_decl_file, DW_AT_decl_line); }

Die DebugInfo::type_named(Address pc, std::string_view name) {
  Unit* unit = unit_at(pc);
  if (unit == nullptr) return {};
  const std::string wanted = canonical_spelling(name);
  const auto [first, last] = unit->types.equal_range(base_name(name));
  for (auto entry = first; entry != last; ++entry) {
    if (canonical_spelling(qualified_name(entry->second)) == wanted) return entry->second;
  }
  return {};
}

Die DebugInfo::global_variable(Address pc, const Symbol& symbol) {
  const Unit* unit = unit_at(pc);
  if (unit == nullptr) return {};
  const std::string name = demangle(symbol.name);
  Die declared;
  for (const Die& variable : unit->variables) {
    if (variable.name() != base_name(name)) continue;
    if (variable.has(DW_AT_location)) {
      const auto pieces = locate_variable(variable, {});
      if (pieces.size() == 1 && pieces[0].address == symbol.range.begin) return variable;
    } else if (qualified_name(variable) == name) {
      declared = variable;
    }
  }
  return declared;
}

Die DebugInfo::global_named(Address pc, std::string_view name) {
  const Unit* unit = unit_at(pc);
  if (unit == nullptr) return {};
  const auto found = std::ranges::find(unit->variables, name, &Die::name);
  return found != unit->variables.end() ? *found : Die();
}

}  // namespace cuvet::debuginfo
