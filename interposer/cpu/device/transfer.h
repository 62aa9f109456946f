// Copies and fills, between places that have been checked and that the host can reach.
#pragma once

#include <cstddef>
#include <memory>

#include "interposer/events.h"

namespace cuvet::cpu {

struct Rows {
  std::byte* first = nullptr;
  std::size_t pitch = 0, slice_pitch = 0;
  MemoryKind kind = MemoryKind::Device;
  std::shared_ptr<void> owner;  // of an array or a staging buffer

  std::byte* row(std::size_t y, std::size_t z) const { return first + z * slice_pitch + y * pitch; }
};

inline bool is_empty(const Extent& extent) { return extent.width == 0 || extent.rows == 0 || extent.slices == 0; }

struct CopyWork {
  Rows to, from;
  Extent extent;

  std::size_t size() const { return extent.width * extent.rows * extent.slices; }
  void run() const;
  // Reads the source now, into a buffer that becomes the source.
  void stage();
};

struct FillWork {
  Rows to;
  Extent extent;
  std::uint32_t value = 0;
  std::size_t value_size = 1;

  void run() const;
};

}  // namespace cuvet::cpu
