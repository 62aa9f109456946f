#pragma once

// Addresses here are the file's own, before the loader adds its bias.

#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "interposer/events.h"

namespace cuvet::debuginfo {

struct Range {
  Address begin = 0, end = 0;
  bool contains(Address address) const { return address >= begin && address < end; }
  bool operator==(const Range&) const = default;
};

// Of entries that are sorted by their `range`, the one that holds an address.
template <typename Entry>
const Entry* find_around(const std::vector<Entry>& entries, Address address) {
  const auto after =
      std::ranges::partition_point(entries, [&](const Entry& entry) { return entry.range.begin <= address; });
  return after != entries.begin() && after[-1].range.contains(address) ? &after[-1] : nullptr;
}

struct Symbol {
  std::string_view name;  // mangled
  Range range;
  bool function = false;
};

// A mapped ELF file. One that cannot be read has no contents.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path);

  Elf* handle() const { return elf_.get(); }
  bool has_debug_info() const;
  // The file that its build id or debug link names, if that is on this machine and belongs to it.
  std::unique_ptr<ElfFile> find_debug_file() const;

  // From an address to the end of its segment.
  std::span<const std::uint8_t> bytes_at(Address address) const;
  std::vector<Address> segment_starts() const;
  bool is_code(Address address) const;
  // From the unwind tables, which stripping leaves. Empty if they do not cover the address.
  Range function_around(Address address) const;
  bool uses_frame_pointer(Address address);

  // The functions and variables that a table (SHT_SYMTAB or SHT_DYNSYM) defines, sorted by address.
  std::vector<Symbol> symbols(std::uint32_t table_type) const;
  // What the loader puts in each slot of the global offset table. Those from other objects have an empty range.
  std::unordered_map<Address, Symbol> imports() const;

 private:
  template <typename Visit>
  void for_each_section(Visit visit) const;
  std::span<const std::uint8_t> image() const;
  std::string build_id() const;

  std::string path_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> unwind_rules_{nullptr, dwarf_cfi_end};
  std::vector<GElf_Phdr> segments_;
  Address unwind_index_ = 0;
};

}  // namespace cuvet::debuginfo
