#pragma once

#include <optional>
#include <unordered_map>

#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {

// A loop that copies a buffer row by row or chunk by chunk, where the pointer advances by elements and the size is the
// same number in bytes. Each copy then covers only the start of its row.
class ShortRows {
 public:
  void note(const Call& call, const Side& side);
  // Once the buffer has seen its last transfer. It forgets the buffer.
  std::optional<SizeMistake> judge(Run& run, AllocationId id, bool written);
  std::vector<AllocationId> buffers() const;

 private:
  struct Series {
    Place place;
    Side first, peer;
    std::uint64_t last_offset = 0, stride = 0;
    std::uint64_t peer_stride = 0;
    bool mixed = false;  // other copies may have covered the gaps
  };

  std::array<std::unordered_map<AllocationId, Series>, 2> series_;  // of reads, and of writes
};

}  // namespace cuvet::rules
