#include "interposer/cpu/takeover/elf_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace cuvet::cpu {

ElfFile::ElfFile(const char* path, std::uintptr_t bias) : bias_(bias) {
  // Where the loader itself was started as the program, it has no base, and the kernel names it as the executable.
  const char* executable =
      getauxval(AT_BASE) != 0 ? "/proc/self/exe" : reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const int descriptor = open(*path != '\0' ? path : executable, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  const off_t size = lseek(descriptor, 0, SEEK_END);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (start == MAP_FAILED) return;
  file_ = {static_cast<const char*>(start), static_cast<std::size_t>(size)};
  find_symbols();
}

ElfFile::~ElfFile() {
  if (!file_.empty()) munmap(const_cast<char*>(file_.data()), file_.size());
}

template <typename T>
std::span<const T> ElfFile::view(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), bytes / sizeof(T)};
}

void ElfFile::find_symbols() {
  const auto header = view<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (header.empty()) return;
  const auto sections = view<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto of_type = [&](Elf64_Word type) {
    return std::find_if(sections.begin(), sections.end(), [&](const Elf64_Shdr& s) { return s.sh_type == type; });
  };
  stripped_ = of_type(SHT_SYMTAB) == sections.end();
  const auto table = of_type(stripped_ ? SHT_DYNSYM : SHT_SYMTAB);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const auto names = view<char>(sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  if (names.empty() || names.back() != '\0') return;
  symbols_ = view<Elf64_Sym>(table->sh_offset, table->sh_size);
  names_ = {names.data(), names.size()};
}

bool ElfFile::mentions(std::string_view text) const {
  return !names_.empty() && memmem(names_.data(), names_.size(), text.data(), text.size()) != nullptr;
}

std::string_view ElfFile::function_at(std::uintptr_t address) const {
  std::string_view name;
  for_each_function([&](const Function& function) {
    if (address - function.address < function.size) name = function.name;
  });
  return name;
}

}  // namespace cuvet::cpu
