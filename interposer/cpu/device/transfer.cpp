#include "interposer/cpu/device/transfer.h"

#include <cstring>

namespace cuvet::cpu {
namespace {

template <typename Visit>
void for_each_row(const Extent& extent, Visit visit) {
  if (is_empty(extent)) return;
  for (std::size_t z = 0; z < extent.slices; ++z) {
    for (std::size_t y = 0; y < extent.rows; ++y) visit(y, z);
  }
}

}  // namespace

void CopyWork::run() const {
  for_each_row(extent, [&](std::size_t y, std::size_t z) { std::memmove(to.row(y, z), from.row(y, z), extent.width); });
}

void CopyWork::stage() {
  const std::size_t slice = extent.width * extent.rows;
  const std::shared_ptr<std::byte[]> buffer(new std::byte[size()]);
  const Rows staged{buffer.get(), extent.width, slice, MemoryKind::Pinned, buffer};
  CopyWork{staged, from, extent}.run();
  from = staged;
}

void FillWork::run() const {
  for_each_row(extent, [&](std::size_t y, std::size_t z) {
    std::byte* row = to.row(y, z);
    if (value_size == 1) {
      std::memset(row, static_cast<int>(value), extent.width);
      return;
    }
    for (std::size_t x = 0; x < extent.width; x += value_size) std::memcpy(row + x, &value, value_size);
  });
}

}  // namespace cuvet::cpu
