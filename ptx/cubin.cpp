// NVIDIA does not document these sections. The codes are those that `cuobjdump -elf` prints names for.
#include "ptx/cubin.h"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

#include "ptx/bytes.h"

namespace cuvet::ptx {
namespace {

constexpr uint8_t kEntrySymbol = 0x10;   // in st_other
constexpr uint8_t kNotesAbiVersion = 8;  // from this version on, e_flags has a new layout and notes hold the rest
constexpr uint32_t kOldSpecificFlag = 0x800;
constexpr uint64_t kReservedSharedBytes = 1024;

enum class Info : uint8_t {
  MaxThreads = 0x05,
  FrameSize = 0x11,
  StackSize = 0x12,
  Parameter = 0x17,
  Registers = 0x2f,
  WideParameter = 0x45
};
constexpr Info kCompatSpecific{0x09};

class Elf {
 public:
  explicit Elf(Bytes bytes) : bytes_(bytes), header_(read_at<Elf64_Ehdr>(bytes)) {
    if (!bytes.starts_with(ELFMAG) || header_.e_machine != EM_CUDA) throw Error("an ELF file is not a cubin");
    if (header_.e_shoff == 0) return;
    // A count or index too large for the ELF header is kept in the first section's.
    const uint64_t count = header_.e_shnum ? header_.e_shnum : section(0).sh_size;
    const Bytes names = contents(section(header_.e_shstrndx == SHN_XINDEX ? section(0).sh_link : header_.e_shstrndx));
    for (uint64_t i = 0; i < count; ++i) sections_.emplace(string_at(names, section(i).sh_name), section(i));
  }

  static std::string_view string_at(Bytes table, uint32_t offset) {
    const Bytes rest = table.substr(slice(table, 0, offset).size());
    return rest.substr(0, rest.find('\0'));
  }

  const Elf64_Ehdr& header() const { return header_; }
  bool has_notes() const { return header_.e_ident[EI_ABIVERSION] >= kNotesAbiVersion; }
  uint32_t sm() const { return (header_.e_flags >> (has_notes() ? 8 : 0)) & 0xFF; }

  // All zero where there is none.
  Elf64_Shdr named(std::string_view name) const {
    const auto found = sections_.find(name);
    return found == sections_.end() ? Elf64_Shdr{} : found->second;
  }
  Bytes contents(const Elf64_Shdr& of) const { return slice(bytes_, of.sh_offset, of.sh_size); }
  Bytes contents(std::string_view name) const { return contents(named(name)); }

 private:
  Elf64_Shdr section(uint64_t index) const {
    return read_at<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  Bytes bytes_;
  Elf64_Ehdr header_;
  std::unordered_map<std::string_view, Elf64_Shdr> sections_;
};

// A record is a format, a code and 16 bits, which are its value, or in format 4 the length of the value that follows.
template <typename Visitor>
void for_each_record(Bytes records, Visitor visit) {
  while (!records.empty()) {
    const Bytes head = slice(records, 0, 4);
    const size_t length = head[0] == 4 ? read_at<uint16_t>(head, 2) : 0;
    visit(static_cast<Info>(head[1]), head[0] == 4 ? slice(records, 4, length) : head.substr(2));
    records.remove_prefix(4 + length);
  }
}

void read_kernel_records(Bytes records, CubinKernel& kernel) {
  for_each_record(records, [&](Info code, Bytes value) {
    if (code == Info::MaxThreads) {
      kernel.max_threads = read_at<uint32_t>(value) * read_at<uint32_t>(value, 4) * read_at<uint32_t>(value, 8);
    } else if (code == Info::Parameter || code == Info::WideParameter) {
      const auto packed = read_at<uint32_t>(value, 8);
      kernel.parameters.push_back(
          {read_at<uint16_t>(value, 6), code == Info::Parameter ? packed >> 18 : packed & 0xFFFF});
    }
  });
  std::sort(kernel.parameters.begin(), kernel.parameters.end(), [](auto a, auto b) { return a.offset < b.offset; });
}

CubinKernel read_kernel(const Elf& elf, const std::string& name) {
  CubinKernel kernel{.name = name, .shared_bytes = elf.named(".nv.shared." + name).sh_size};
  // From sm_90 on, a linked section starts with the shared memory that the system keeps in each block.
  if (elf.sm() >= 90 && elf.header().e_type == ET_EXEC && kernel.shared_bytes >= kReservedSharedBytes)
    kernel.shared_bytes -= kReservedSharedBytes;
  read_kernel_records(elf.contents(".nv.info." + name), kernel);
  return kernel;
}

}  // namespace

std::vector<CubinKernel> cubin_kernels(Bytes cubin) {
  const Elf elf(cubin);
  const Bytes symbols = elf.contents(".symtab");
  const Bytes names = elf.contents(".strtab");
  std::vector<CubinKernel> kernels;
  std::unordered_map<uint32_t, size_t> kernel_of_symbol;
  for (uint32_t i = 0; i < symbols.size() / sizeof(Elf64_Sym); ++i) {
    const auto symbol = read_at<Elf64_Sym>(symbols, i * sizeof(Elf64_Sym));
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & kEntrySymbol) || symbol.st_shndx == SHN_UNDEF)
      continue;
    kernel_of_symbol[i] = kernels.size();
    kernels.push_back(read_kernel(elf, std::string(Elf::string_at(names, symbol.st_name))));
  }
  for_each_record(elf.contents(".nv.info"), [&](Info code, Bytes value) {
    if (code != Info::Registers && code != Info::FrameSize && code != Info::StackSize) return;
    const auto found = kernel_of_symbol.find(read_at<uint32_t>(value));
    const auto amount = read_at<uint32_t>(value, 4);
    // A recursive kernel's stack size is all ones.
    if (found == kernel_of_symbol.end() || amount == UINT32_MAX) return;
    CubinKernel& kernel = kernels[found->second];
    uint32_t& field = code == Info::Registers ? kernel.registers : kernel.local_bytes;
    field = std::max(field, amount);
  });
  return kernels;
}

Architecture cubin_architecture(Bytes cubin) {
  const Elf elf(cubin);
  bool is_specific = !elf.has_notes() && (elf.header().e_flags & kOldSpecificFlag);
  for_each_record(elf.contents(".nv.compat"),
                  [&](Info code, Bytes value) { is_specific |= code == kCompatSpecific && read_at<uint8_t>(value); });
  return {elf.sm(), is_specific ? 'a' : '\0'};
}

uint32_t cubin_source_sm(Bytes cubin) {
  const Elf elf(cubin);
  if (!elf.has_notes()) return (elf.header().e_flags >> 16) & 0xFF;
  const Bytes note = elf.contents(".note.nv.cuinfo");
  if (note.empty()) return 0;
  const uint64_t description = sizeof(Elf64_Nhdr) + (read_at<Elf64_Nhdr>(note).n_namesz + uint64_t{3}) / 4 * 4;
  return read_at<uint16_t>(note, description + 2);
}

}  // namespace cuvet::ptx
