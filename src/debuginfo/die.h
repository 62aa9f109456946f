#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace cuvet::debuginfo {

// A debugging information entry, or none. Attributes are also looked for in its declaration and abstract origin.
class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& die) : die_(die) {}

  explicit operator bool() const { return die_.addr != nullptr; }
  // Unique among all open files, and ascending within a unit.
  const void* id() const { return die_.addr; }
  Dwarf_CU* unit() const { return die_.cu; }
  Dwarf_Die* raw() const { return *this ? &die_ : nullptr; }

  int tag() const { return *this ? dwarf_tag(&die_) : DW_TAG_invalid; }
  std::string_view name() const { return text(DW_AT_name); }
  Die type() const { return reference(DW_AT_type); }
  bool has(unsigned name) const { return attribute(name).has_value(); }
  bool covers(Dwarf_Addr pc) const { return dwarf_haspc(raw(), pc) > 0; }

  std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  std::string_view text(unsigned name) const;
  std::optional<std::uint64_t> number(unsigned name) const;
  Die reference(unsigned name) const;
  std::vector<Die> children() const;
  // The entry that declares it, which lies in its namespace or class.
  Die declaration() const;

 private:
  mutable Dwarf_Die die_{};  // libdw caches the abbreviation in it
};

}  // namespace cuvet::debuginfo
