// Reads the images that the CUDA driver and runtime are given: where the PTX is, and which of it a device would run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::ptx {

// Bytes are views into the caller's memory. Whatever takes them checks bounds, and throws Error where they are
// malformed.
using Bytes = std::string_view;

enum class ImageKind : uint8_t { Wrapper, Fatbin, Cubin, Ptx, Unknown };

ImageKind image_kind(Bytes image);

// A wrapper, fatbin, cubin or PTX text that a program passed by address alone, opened. Sizes come from its own
// headers, so this trusts it as far as the driver does.
struct Image {
  Bytes main;  // never a wrapper
  // With -rdc=true, `main` holds the linked cubin only, and these are the fatbins of the source files that went into
  // it.
  std::vector<Bytes> unlinked;
};
Image open_image(const void* address);

// "sm_90a" is {90, 'a'}: for that architecture alone. 'f' is for its family.
struct Architecture {
  uint32_t sm = 0;
  char variant = 0;

  std::string name() const;
  bool operator==(const Architecture&) const = default;
};

struct Entry {
  enum class Kind : uint8_t { Ptx, Cubin, Other };
  enum class Compression : uint8_t { None, Lz4, Zstd };

  Kind kind = Kind::Other;
  Architecture architecture;
  Compression compression = Compression::None;
  Bytes stored;
  uint64_t size = 0;  // once decompressed

  // Decompressed; PTX ends before its first NUL.
  std::string contents() const;
};

// The entries of a fatbin. A bare cubin or PTX text is its own single entry.
std::vector<Entry> entries(Bytes image);

// What the driver would do with an image on a device of architecture `sm` (90 for an H100).
struct Choice {
  // The cubin that it would run. Without one it compiles PTX.
  std::optional<Entry> cubin;
  // The newest PTX that the device can run.
  std::optional<Entry> ptx;
  // Empty if `ptx` is the same program that the driver would run. Otherwise why not, and the nvcc flag that mends it:
  // there is no PTX, it is for a newer device, or it was compiled for another architecture than `cubin` was.
  std::string problem;
  std::string fix;
};
Choice choose(Bytes image, uint32_t sm);

}  // namespace cuvet::ptx
