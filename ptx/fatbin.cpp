#include "ptx/fatbin.h"

#include <elf.h>
#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <tuple>

#include "ptx/bytes.h"
#include "ptx/cubin.h"
#include "ptx/parser.h"
#include "ptx/syntax/lexer.h"

namespace cuvet::ptx {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243B1;
constexpr uint32_t kFatbinMagic = 0xBA55ED50;
constexpr uint32_t kLinkedWrapper = 2;

// As in the toolkit's fatbinary_section.h.
struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const void* fatbin;
  const void* const* unlinked;  // in version 2; ends with a null
};

// NVIDIA documents neither of these two layouts.
struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t entries_size;
};

struct EntryHeader {
  static constexpr uint16_t kPtx = 1;
  static constexpr uint16_t kCubin = 2;
  static constexpr uint64_t kLz4 = 0x2000;
  static constexpr uint64_t kZstd = 0x8000;
  static constexpr uint64_t kArchitectureSpecific = 0x100000;
  static constexpr uint64_t kFamilySpecific = 0x200000;

  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t sm;
  uint64_t name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t uncompressed_size;
};
static_assert(sizeof(EntryHeader) == 64);

bool has_magic(Bytes image, uint32_t magic) {
  return image.size() >= sizeof magic && read_at<uint32_t>(image) == magic;
}

Bytes unbounded(const void* address) { return {static_cast<const char*>(address), size_t{1} << 46}; }

// PTX starts with .version and .target, after any comments.
std::optional<Architecture> ptx_target(Bytes text) try {
  Lexer lexer(text);
  if (!lexer.accept(".version")) return std::nullopt;
  lexer.next();
  if (!lexer.accept(".target")) return std::nullopt;
  const std::string_view name = lexer.peek().text.substr(lexer.peek().text.find('_') + 1);
  Architecture target;
  const char* end = std::from_chars(name.begin(), name.end(), target.sm).ptr;
  if (end != name.end()) target.variant = *end;
  return target;
} catch (const Error&) {
  return std::nullopt;
}

uint64_t elf_size(Bytes elf) {
  const auto header = read_at<Elf64_Ehdr>(elf);
  uint64_t end = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                          header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  for (uint32_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(elf, header.e_shoff + i * sizeof(Elf64_Shdr));
    if (section.sh_type == SHT_PROGBITS) end = std::max(end, section.sh_offset + section.sh_size);
  }
  return end;
}

// The first four bytes, or fewer where text ends sooner. No magic number holds a NUL.
Bytes first_word(const void* address) {
  const auto* text = static_cast<const char*>(address);
  return {text, strnlen(text, sizeof(uint32_t))};
}

Bytes measure(const void* address) {
  if (!address) throw Error("a CUDA binary is at a null address");
  const Bytes image = unbounded(address);
  switch (image_kind(first_word(address))) {
    case ImageKind::Fatbin: {
      const auto header = read_at<FatbinHeader>(image);
      return slice(image, 0, header.header_size + header.entries_size);
    }
    case ImageKind::Cubin:
      return slice(image, 0, elf_size(image));
    default:
      return static_cast<const char*>(address);
  }
}

Entry make_entry(const EntryHeader& header, Bytes payload) {
  Entry entry{.architecture = {header.sm}, .stored = payload, .size = payload.size()};
  if (header.kind == EntryHeader::kPtx) entry.kind = Entry::Kind::Ptx;
  if (header.kind == EntryHeader::kCubin) entry.kind = Entry::Kind::Cubin;
  if (header.flags & EntryHeader::kArchitectureSpecific) entry.architecture.variant = 'a';
  if (header.flags & EntryHeader::kFamilySpecific) entry.architecture.variant = 'f';
  if (header.flags & (EntryHeader::kLz4 | EntryHeader::kZstd)) {
    entry.compression = header.flags & EntryHeader::kLz4 ? Entry::Compression::Lz4 : Entry::Compression::Zstd;
    entry.stored = slice(payload, 0, header.compressed_size);
    entry.size = header.uncompressed_size;
  }
  return entry;
}

std::vector<Entry> fatbin_entries(Bytes fatbin) {
  const auto container = read_at<FatbinHeader>(fatbin);
  std::vector<Entry> found;
  for (Bytes rest = slice(fatbin, container.header_size, container.entries_size); !rest.empty();) {
    const auto header = read_at<EntryHeader>(rest);
    if (header.header_size < sizeof header) throw Error("a fatbin entry's header is too short");
    found.push_back(make_entry(header, slice(rest, header.header_size, header.padded_size)));
    rest.remove_prefix(header.header_size + header.padded_size);
  }
  return found;
}

bool runs_on(const Entry& entry, uint32_t sm) {
  const auto [built_for, variant] = entry.architecture;
  if (variant == 'a') return built_for == sm;
  const bool needs_same_major = entry.kind == Entry::Kind::Cubin || variant == 'f';
  return built_for <= sm && (!needs_same_major || built_for / 10 == sm / 10);
}

std::optional<Entry> newest(const std::vector<Entry>& all, Entry::Kind kind, uint32_t sm) {
  const auto rank = [](const Entry& entry) {
    return std::tuple(entry.architecture.sm, entry.architecture.variant == 'a', entry.architecture.variant == 'f');
  };
  std::optional<Entry> best;
  for (const Entry& entry : all) {
    if (entry.kind == kind && runs_on(entry, sm) && (!best || rank(entry) > rank(*best))) best = entry;
  }
  return best;
}

// `-gencode arch=compute_80,code=[sm_90,compute_80]` makes machine code for one architecture from PTX for another.
Architecture source_of(const Entry& cubin, const std::optional<Entry>& ptx) {
  if (!ptx || ptx->architecture == cubin.architecture || cubin.architecture.variant) return cubin.architecture;
  const uint32_t sm = cubin_source_sm(cubin.contents());
  return sm ? Architecture{sm} : cubin.architecture;
}

}  // namespace

ImageKind image_kind(Bytes image) {
  if (has_magic(image, kWrapperMagic)) return ImageKind::Wrapper;
  if (has_magic(image, kFatbinMagic)) return ImageKind::Fatbin;
  if (image.starts_with(ELFMAG)) return ImageKind::Cubin;
  return ptx_target(image) ? ImageKind::Ptx : ImageKind::Unknown;
}

Image open_image(const void* address) {
  if (!address || !has_magic(first_word(address), kWrapperMagic)) return {measure(address)};
  const auto wrapper = read_at<Wrapper>(unbounded(address));
  Image image{measure(wrapper.fatbin)};
  if (wrapper.version != kLinkedWrapper) return image;
  for (const void* const* part = wrapper.unlinked; part && *part; ++part) image.unlinked.push_back(measure(*part));
  return image;
}

std::string Architecture::name() const {
  return variant ? fmt::format("sm_{}{}", sm, variant) : fmt::format("sm_{}", sm);
}

std::string Entry::contents() const {
  // Checked before allocating: the size is only the header's claim. LZ4 expands at most 255 times, zstd 2^15.
  const uint64_t possible = stored.size() << (compression == Compression::Zstd ? 15 : 8);
  if (size > kMaxTextBytes) throw Error(fmt::format("a fatbin entry is larger than {} bytes", kMaxTextBytes));
  if (size > possible || stored.size() > kMaxTextBytes) throw Error("a fatbin entry's size is corrupt");
  std::string bytes = compression == Compression::None ? std::string(stored) : std::string(size, '\0');
  if (compression != Compression::None) {
    // A failure gives a negative number from either library, which is past `size` here.
    const size_t written =
        compression == Compression::Zstd
            ? ZSTD_decompress(bytes.data(), size, stored.data(), stored.size())
            : LZ4_decompress_safe(stored.data(), bytes.data(), static_cast<int>(stored.size()), static_cast<int>(size));
    if (written > size) throw Error("a fatbin entry cannot be decompressed");
    bytes.resize(written);
  }
  if (kind == Kind::Ptx) bytes.resize(std::strlen(bytes.c_str()));
  return bytes;
}

std::vector<Entry> entries(Bytes image) {
  switch (image_kind(image)) {
    case ImageKind::Fatbin:
      return fatbin_entries(image);
    case ImageKind::Cubin:
      return {{Entry::Kind::Cubin, cubin_architecture(image), Entry::Compression::None, image, image.size()}};
    case ImageKind::Ptx:
      return {{Entry::Kind::Ptx, *ptx_target(image), Entry::Compression::None, image, image.size()}};
    default:
      throw Error("not a fatbin, a cubin or PTX");
  }
}

Choice choose(Bytes image, uint32_t sm) {
  const std::vector<Entry> all = entries(image);
  Choice choice{newest(all, Entry::Kind::Cubin, sm), newest(all, Entry::Kind::Ptx, sm)};
  const Architecture wanted = choice.cubin ? source_of(*choice.cubin, choice.ptx) : Architecture{sm};
  const auto is_ptx = [](const Entry& entry) { return entry.kind == Entry::Kind::Ptx; };
  const auto same = std::find_if(all.begin(), all.end(),
                                 [&](const Entry& entry) { return is_ptx(entry) && entry.architecture == wanted; });
  if (choice.cubin && same != all.end()) choice.ptx = *same;
  if (choice.ptx && (!choice.cubin || same != all.end())) return choice;

  const auto any = std::find_if(all.begin(), all.end(), is_ptx);
  if (choice.ptx) {
    choice.problem = fmt::format("its PTX is for {}, but the device runs its code for {}",
                                 choice.ptx->architecture.name(), wanted.name());
  } else if (any != all.end()) {
    choice.problem = fmt::format("its PTX is for {}, which an sm_{} device cannot run", any->architecture.name(), sm);
  } else {
    choice.problem = "it has no PTX";
  }
  choice.fix = fmt::format("-gencode arch=compute_{0},code=compute_{0}", wanted.name().substr(3));
  return choice;
}

}  // namespace cuvet::ptx
