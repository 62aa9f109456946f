// Reads from bytes that may be malformed.
#pragma once

#include "ptx/fatbin.h"
#include "ptx/module.h"

namespace cuvet::ptx {

inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw Error("a CUDA binary is cut short or corrupt");
  return bytes.substr(offset, size);
}

template <typename Plain>
Plain read_at(Bytes bytes, uint64_t offset = 0) {
  Plain value;
  slice(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace cuvet::ptx
