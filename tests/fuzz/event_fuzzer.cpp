#include <algorithm>
#include <random>

#include "interposer/channel/wire.h"
#include "tests/fuzz/event_stream.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using namespace cuvet;
using test::Records;

// A record's size rarely changes, and most of the time it still has to be an event: otherwise it only ends the stream.
void change_bytes(Bytes& record, std::minstd_rand& random) {
  constexpr int kTries = 8;
  constexpr std::size_t kGrowth = 64;
  const Bytes original = record;
  Event event;
  for (int tries = 0; tries < kTries; ++tries) {
    record = original;
    record.resize(original.size() + kGrowth);
    record.resize(LLVMFuzzerMutate(record.data(), original.size(), record.size()));
    if (random() % kTries != 0) record.resize(original.size());
    if (wire::decode(record, event)) return;
  }
}

// Sizes, counts and addresses at the ends of their ranges, which changes of single bytes rarely reach.
void plant_extreme(Bytes& record, std::minstd_rand& random) {
  constexpr std::array<std::uint64_t, 6> kExtremes = {0, 1, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX};
  if (record.size() < sizeof(std::uint64_t)) return;
  Bytes changed = record;
  std::memcpy(&changed[random() % (record.size() - sizeof(std::uint64_t) + 1)], &kExtremes[random() % kExtremes.size()],
              sizeof(std::uint64_t));
  if (Event event; wire::decode(changed, event)) record = std::move(changed);
}

void change(Records& records, std::minstd_rand& random) {
  const auto any = [&] { return records.begin() + static_cast<std::ptrdiff_t>(random() % records.size()); };
  switch (random() % 12) {
    case 0:
      records.erase(any());
      break;
    case 1:
      records.insert(any(), Bytes(*any()));
      break;
    case 2:
      std::iter_swap(any(), any());
      break;
    case 3:
    case 4:
    case 5:
    case 6:
      plant_extreme(*any(), random);
      break;
    default:
      change_bytes(*any(), random);
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Records records;
  if (!wire::decode({data, size}, records) || records.empty()) records = {Bytes(data, data + size)};
  std::minstd_rand random(seed);
  for (auto changes = 1 + random() % 16; changes > 0 && !records.empty(); --changes) change(records, random);
  const Bytes changed = wire::encode(records);
  return changed.size() <= max_size ? std::copy(changed.begin(), changed.end(), data) - data : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (Records records; wire::decode({data, size}, records)) test::replay(records);
  return 0;
}
