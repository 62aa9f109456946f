#include "interposer/channel/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace cuvet {
namespace {

using State = RingWriter::State;
constexpr std::size_t kMappedSize = RingMemory::kFileSize + RingMemory::kCapacity;

// The word before each payload. It is stored twice: when the record is reserved, and when it is complete.
struct RecordHeader {
  std::uint32_t size : 24;
  State state : 8;
  std::uint32_t checksum;
};
static_assert(sizeof(RecordHeader) == 8);

std::atomic_ref<std::uint64_t> header_word(std::uint8_t* record) {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(record));
}

std::size_t padded(std::size_t size) { return (size + 7) & ~std::size_t{7}; }

// Covers the padding too, which is zero.
RecordHeader make_header(const std::uint8_t* payload, std::size_t size, State state) {
  std::uint64_t sum = size * 8 + static_cast<std::uint64_t>(state), sum_of_sums = 0;
  for (std::size_t offset = 0; state != State::Started && offset < size; offset += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, payload + offset, sizeof word);
    sum += word;
    sum_of_sums += sum;
  }
  const std::uint64_t mixed = (sum ^ std::rotl(sum_of_sums, 29)) * 0x9e3779b97f4a7c15;
  return {static_cast<std::uint32_t>(size), state, static_cast<std::uint32_t>((mixed ^ mixed >> 32) * 0x85ebca6b)};
}

}  // namespace

int RingMemory::create_file() {
  // Going past `ulimit -f` would kill the program.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kFileSize) return -1;
  const int file = memfd_create("cuvet-events", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file < 0) return -1;
  const off_t canary_offset = offsetof(Control, canary);
  // The seal keeps the reader from faulting on a file that has shrunk.
  if (fchmod(file, 0600) == 0 && ftruncate(file, kFileSize) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
      pwrite(file, &kCanary, sizeof kCanary, canary_offset) == sizeof kCanary) {
    return file;
  }
  close(file);
  return -1;
}

RingMemory::RingMemory(int file) {
  struct stat status {};
  if (fstat(file, &status) != 0 || status.st_size != kFileSize) return;
  void* start = mmap(nullptr, kMappedSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) return;
  auto* bytes = static_cast<std::uint8_t*>(start);
  if (mmap(bytes + kFileSize, kCapacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, kControlSize) ==
      MAP_FAILED) {
    munmap(start, kMappedSize);
    return;
  }
  start_ = bytes;
}

RingMemory::~RingMemory() {
  if (mapped()) munmap(start_, kMappedSize);
}

RingWriter::RingWriter(int file, std::function<bool()> reader_lives)
    : memory_(file), reader_lives_(std::move(reader_lives)) {}

std::uint8_t* RingWriter::reserve(std::size_t size) {
  const std::size_t record_size = sizeof(RecordHeader) + padded(size);
  const std::uint64_t start = reserved_.fetch_add(record_size, std::memory_order_relaxed);
  const std::uint64_t end = start + record_size;
  if (end > room_until_.load(std::memory_order_acquire) && !wait_for_room(end)) return nullptr;
  std::uint8_t* record = memory_.data(start);
  // The reader's core had the coming lines last; fetching them now hides that behind the CUDA call.
  constexpr std::size_t kLine = 64, kAhead = 1024;
  for (std::size_t offset = 0; offset < std::min(record_size, kAhead); offset += kLine) {
    __asm__("prefetchw %0" : : "m"(*memory_.data(start + kAhead + offset)));
  }
  header_word(record).store(std::bit_cast<std::uint64_t>(make_header(nullptr, size, State::Started)),
                            std::memory_order_relaxed);
  if (start / kLargestRecord != end / kLargestRecord) memory_.control().milestone = end;
  return record + sizeof(RecordHeader);
}

bool RingWriter::wait_for_room(std::uint64_t end) {
  constexpr unsigned kNapMicroseconds = 100, kNapsBetweenChecks = 1000;
  RingMemory::Control& control = memory_.control();
  const int saved_errno = errno;
  for (unsigned naps = 1; control.abandoned != RingMemory::kAbandoned; ++naps) {
    const std::uint64_t consumed = control.consumed.load(std::memory_order_acquire);
    if (consumed < end && end - consumed <= RingMemory::kCapacity) {
      room_until_.store(consumed + RingMemory::kCapacity, std::memory_order_release);
      errno = saved_errno;
      return true;
    }
    control.writer_waits = 1;
    usleep(kNapMicroseconds);
    if (naps % kNapsBetweenChecks == 0 && !reader_lives_()) control.abandoned = RingMemory::kAbandoned;
  }
  errno = saved_errno;
  return false;
}

void RingWriter::commit(std::uint8_t* payload, std::size_t size, State state) {
  header_word(payload - sizeof(RecordHeader))
      .store(std::bit_cast<std::uint64_t>(make_header(payload, size, state)), std::memory_order_release);
}

void RingWriter::publish_in_parts(std::span<const std::uint8_t> bytes) {
  const std::lock_guard lock(one_event_in_parts_);
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kLargestRecord);
    std::uint8_t* payload = reserve(size);
    if (payload == nullptr) return;
    std::memcpy(payload, bytes.data(), size);
    bytes = bytes.subspan(size);
    commit(payload, size, bytes.empty() ? State::LastPart : State::Part);
  }
}

RingReader::~RingReader() {
  if (memory_.mapped()) abandon();
}

void RingReader::abandon() {
  damaged_ = true;
  memory_.control().abandoned = RingMemory::kAbandoned;
}

bool RingReader::starved() const {
  return !damaged_ && memory_.control().writer_waits != 0 && header_word(memory_.data(position_)).load() == 0;
}

const Event* RingReader::next(bool writers_gone) {
  while (!damaged_) {
    std::uint8_t* record = memory_.data(position_);
    const std::uint64_t word = header_word(record).load(std::memory_order_acquire);
    if (word == 0) return idle(writers_gone);
    const auto header = std::bit_cast<RecordHeader>(word);
    if (header.size == 0 || header.size > RingWriter::kLargestRecord) break;
    // Copied first, so that what is checked is what is decoded.
    const std::uint8_t* payload = record + sizeof header;
    if (header.state != State::Started) record_.assign(payload, payload + padded(header.size));
    if (make_header(record_.data(), header.size, header.state).checksum != header.checksum) break;
    if (header.state == State::Started && !writers_gone) return idle(false);
    release(sizeof header + padded(header.size));
    if (header.state == State::Started) continue;

    record_.resize(header.size);
    if (header.state != State::Whole) {
      parts_.insert(parts_.end(), record_.begin(), record_.end());
      if (header.state == State::Part) continue;
      record_ = std::exchange(parts_, {});
    }
    Event& event = events_[record_[0] % events_.size()];
    if (!wire::decode(record_, event)) break;
    return &event;
  }
  if (memory_.mapped()) abandon();
  return nullptr;
}

const Event* RingReader::idle(bool writers_gone) {
  RingMemory::Control& control = memory_.control();
  control.consumed.store(position_, std::memory_order_release);
  bool intact = control.canary == RingMemory::kCanary && control.abandoned != RingMemory::kAbandoned;
  if (writers_gone) {
    // Anything after the gap is an event that was cut off from the others. The milestone shows a longer gap.
    intact = intact && control.milestone <= position_;
    const std::uint8_t* rest = memory_.data(position_);
    intact = intact && std::all_of(rest, rest + RingWriter::kLargestRecord, [](std::uint8_t b) { return b == 0; });
  }
  if (!intact) abandon();
  return nullptr;
}

void RingReader::release(std::size_t record_size) {
  constexpr std::uint64_t kTellWritersEvery = 64 << 10;
  std::memset(memory_.data(position_), 0, record_size);
  const std::uint64_t before = std::exchange(position_, position_ + record_size);
  if (before / kTellWritersEvery != position_ / kTellWritersEvery) {
    memory_.control().writer_waits = 0;
    memory_.control().consumed.store(position_, std::memory_order_release);
  }
}

}  // namespace cuvet
