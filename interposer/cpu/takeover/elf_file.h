#pragma once

#include <elf.h>
#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace cuvet::cpu {

// The file behind a loaded object, for the symbols that the loader does not map. A file that cannot be read has none.
class ElfFile {
 public:
  struct Function {
    std::string_view name;
    std::uintptr_t address = 0;  // in this process
    std::size_t size = 0;
  };

  // `path` is as the loader gives it: empty for the executable.
  ElfFile(const char* path, std::uintptr_t bias);
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  bool is_stripped() const { return stripped_; }

  template <typename Visit>
  void for_each_function(Visit visit) const {
    for (const Elf64_Sym& symbol : symbols_) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      if (symbol.st_name < names_.size())
        visit(Function{&names_[symbol.st_name], bias_ + symbol.st_value, symbol.st_size});
    }
  }

  // Empty if no symbol covers the address.
  std::string_view function_at(std::uintptr_t address) const;
  bool mentions(std::string_view text) const;

 private:
  template <typename T>
  std::span<const T> view(std::uint64_t offset, std::uint64_t bytes) const;
  void find_symbols();

  std::string_view file_;
  std::uintptr_t bias_;
  std::span<const Elf64_Sym> symbols_;
  std::string_view names_;
  bool stripped_ = true;
};

}  // namespace cuvet::cpu
