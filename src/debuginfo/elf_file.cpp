#include "src/debuginfo/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace cuvet::debuginfo {
namespace {

constexpr std::string_view kDebugRoot = "/usr/lib/debug";

// The .eh_frame_hdr section, in the encoding that every x86-64 linker writes.
struct UnwindIndexHeader {
  std::uint8_t version, frames_encoding, count_encoding, table_encoding;
  std::int32_t frames;
  std::uint32_t count;
};
struct UnwindIndexEntry {
  std::int32_t function, description;  // from the header's address
};
struct FrameDescription {
  std::uint32_t length, common;
  std::int32_t function;
  std::uint32_t function_size;
};

template <typename T>
T read_as(std::span<const std::uint8_t> bytes) {
  T value{};
  if (bytes.size() >= sizeof value) std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

Symbol symbol_from(Elf* elf, std::size_t strings, const GElf_Sym& entry) {
  const char* name = elf_strptr(elf, strings, entry.st_name);
  Symbol symbol{name != nullptr ? name : "", {}, GELF_ST_TYPE(entry.st_info) == STT_FUNC};
  if (entry.st_shndx != SHN_UNDEF) symbol.range = {entry.st_value, entry.st_value + entry.st_size};
  return symbol;
}

}  // namespace

ElfFile::ElfFile(const std::string& path) : path_(path) {
  elf_version(EV_CURRENT);
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return;
  elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  // A Python process has more libraries than we may have descriptors.
  elf_cntl(handle(), ELF_C_FDREAD);
  ::close(descriptor);

  std::size_t count = 0;
  if (gelf_getclass(handle()) != ELFCLASS64 || elf_getphdrnum(handle(), &count) != 0) elf_.reset();
  GElf_Phdr segment;
  for (std::size_t i = 0; i < count && gelf_getphdr(handle(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD) segments_.push_back(segment);
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_index_ = segment.p_vaddr;
  }
}

template <typename Visit>
void ElfFile::for_each_section(Visit visit) const {
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(handle(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

std::span<const std::uint8_t> ElfFile::image() const {
  std::size_t size = 0;
  const char* bytes = elf_rawfile(handle(), &size);
  return {reinterpret_cast<const std::uint8_t*>(bytes), size};
}

bool ElfFile::has_debug_info() const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle(), &names) != 0) return false;
  bool found = false;
  for_each_section([&](Elf_Scn*, const GElf_Shdr& header) {
    const char* name = elf_strptr(handle(), names, header.sh_name);
    found |= name != nullptr && std::string_view(name).ends_with("debug_info");
  });
  return found;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = elf_ ? dwelf_elf_gnu_build_id(handle(), &bytes) : 0;
  if (size <= 1) return {};
  return fmt::format("{:02x}", fmt::join(std::span(static_cast<const std::uint8_t*>(bytes), size), ""));
}

std::unique_ptr<ElfFile> ElfFile::find_debug_file() const {
  if (!elf_) return nullptr;
  const std::string id = build_id();
  std::vector<std::string> candidates;
  if (!id.empty())
    candidates.push_back(fmt::format("{}/.build-id/{}/{}.debug", kDebugRoot, id.substr(0, 2), id.substr(2)));
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(handle(), &checksum)) {
    std::error_code ignored;
    const std::string folder = std::filesystem::weakly_canonical(path_, ignored).parent_path();
    candidates.push_back(fmt::format("{}/{}", folder, link));
    candidates.push_back(fmt::format("{}/.debug/{}", folder, link));
    candidates.push_back(fmt::format("{}{}/{}", kDebugRoot, folder, link));
  }
  for (const std::string& candidate : candidates) {
    auto file = std::make_unique<ElfFile>(candidate);
    if (!file->has_debug_info()) continue;
    const auto bytes = file->image();
    if (id.empty() ? crc32_z(0, bytes.data(), bytes.size()) == checksum : file->build_id() == id) return file;
  }
  return nullptr;
}

std::span<const std::uint8_t> ElfFile::bytes_at(Address address) const {
  const auto file = image();
  for (const GElf_Phdr& segment : segments_) {
    const bool whole = segment.p_offset <= file.size() && segment.p_filesz <= file.size() - segment.p_offset;
    if (whole && address - segment.p_vaddr < segment.p_filesz) {
      return file.subspan(segment.p_offset, segment.p_filesz).subspan(address - segment.p_vaddr);
    }
  }
  return {};
}

std::vector<Address> ElfFile::segment_starts() const {
  std::vector<Address> starts(segments_.size());
  std::ranges::transform(segments_, starts.begin(), &GElf_Phdr::p_vaddr);
  return starts;
}

bool ElfFile::is_code(Address address) const {
  return std::any_of(segments_.begin(), segments_.end(), [&](const GElf_Phdr& segment) {
    return (segment.p_flags & PF_X) != 0 && address - segment.p_vaddr < segment.p_memsz;
  });
}

Range ElfFile::function_around(Address address) const {
  const auto index = bytes_at(unwind_index_);
  const auto header = read_as<UnwindIndexHeader>(index);
  if (header.version != 1 || header.count_encoding != DW_EH_PE_udata4 ||
      header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
      header.count > (index.size() - sizeof header) / sizeof(UnwindIndexEntry)) {
    return {};
  }
  const std::span table(reinterpret_cast<const UnwindIndexEntry*>(index.data() + sizeof header), header.count);
  const auto after = std::partition_point(table.begin(), table.end(), [&](const UnwindIndexEntry& entry) {
    return unwind_index_ + entry.function <= address;
  });
  if (after == table.begin()) return {};
  const Address begin = unwind_index_ + after[-1].function;
  const Range function{
      begin, begin + read_as<FrameDescription>(bytes_at(unwind_index_ + after[-1].description)).function_size};
  return function.contains(address) ? function : Range{};
}

bool ElfFile::uses_frame_pointer(Address address) {
  constexpr Dwarf_Word kRbp = 6;
  if (!unwind_rules_ && elf_) unwind_rules_.reset(dwarf_getcfi_elf(handle()));
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(unwind_rules_.get(), address, &frame) != 0) return false;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  Dwarf_Op* rule = nullptr;
  std::size_t length = 0;
  return dwarf_frame_cfa(frame, &rule, &length) == 0 && length == 1 && rule->atom == DW_OP_bregx &&
         rule->number == kRbp;
}

std::vector<Symbol> ElfFile::symbols(std::uint32_t table_type) const {
  std::vector<Symbol> symbols;
  for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != table_type) return;
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table, i, &entry) != nullptr; ++i) {
      const int type = GELF_ST_TYPE(entry.st_info);
      if (entry.st_shndx == SHN_UNDEF || entry.st_size == 0 || (type != STT_FUNC && type != STT_OBJECT)) continue;
      symbols.push_back(symbol_from(handle(), header.sh_link, entry));
    }
  });
  std::stable_sort(symbols.begin(), symbols.end(),
                   [](const Symbol& a, const Symbol& b) { return a.range.begin < b.range.begin; });
  return symbols;
}

std::unordered_map<Address, Symbol> ElfFile::imports() const {
  std::unordered_map<Address, Symbol> slots;
  for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
    Elf_Scn* table = elf_getscn(handle(), header.sh_link);
    GElf_Shdr table_header;
    if (header.sh_type != SHT_RELA || gelf_getshdr(table, &table_header) == nullptr) return;
    Elf_Data* relocations = elf_getdata(section, nullptr);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
      const auto type = GELF_R_TYPE(relocation.r_info);
      GElf_Sym entry;
      if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
          gelf_getsym(elf_getdata(table, nullptr), GELF_R_SYM(relocation.r_info), &entry) != nullptr) {
        slots.emplace(relocation.r_offset, symbol_from(handle(), table_header.sh_link, entry));
      }
    }
  });
  return slots;
}

}  // namespace cuvet::debuginfo
