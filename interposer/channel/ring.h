#pragma once

// The event ring: shared memory that all threads of one process write without a lock, and the cuvet process reads.
// It outlives the process, so what was published survives any crash.

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>

#include "interposer/channel/wire.h"

namespace cuvet {

// The mapping of a ring's file. The data is mapped twice in a row, so that no record wraps.
class RingMemory {
 public:
  static constexpr std::size_t kCapacity = 4 << 20;
  static constexpr std::size_t kControlSize = 4096;
  static constexpr std::size_t kFileSize = kControlSize + kCapacity;

  struct Control {
    std::atomic<std::uint64_t> consumed;
    std::atomic<std::uint64_t> writer_waits;
    std::atomic<std::uint64_t> abandoned;  // equals kAbandoned once nobody reads
    std::atomic<std::uint64_t> canary;
    std::atomic<std::uint64_t> milestone;  // a place that the writers have passed, noted once in a while
  };
  static constexpr std::uint64_t kAbandoned = 0x64656e6f646e6261;
  static constexpr std::uint64_t kCanary = 0x676e697274657663;

  // A new ring's file, or -1.
  static int create_file();

  explicit RingMemory(int file);
  RingMemory(const RingMemory&) = delete;
  ~RingMemory();

  bool mapped() const { return start_ != nullptr; }
  Control& control() const { return *reinterpret_cast<Control*>(start_); }
  std::uint8_t* data(std::uint64_t position) const { return start_ + kControlSize + position % kCapacity; }

 private:
  std::uint8_t* start_ = nullptr;
};

class RingWriter {
 public:
  // A writer waits while the ring is full and `reader_lives` says that the wait can end.
  RingWriter(int file, std::function<bool()> reader_lives);

  bool usable() const { return memory_.mapped(); }

  // Flattened, so that the cursor stays in a register.
  template <typename T>
  [[gnu::flatten]] void publish(const T& event) {
    wire::Counter counter;
    wire::write_event(counter, event);
    if (counter.size > kLargestRecord) {
      Bytes bytes(counter.size);
      wire::Cursor cursor{bytes.data()};
      wire::write_event(cursor, event);
      publish_in_parts(bytes);
    } else if (std::uint8_t* payload = reserve(counter.size)) {
      wire::Cursor cursor{payload};
      wire::write_event(cursor, event);
      commit(payload, counter.size, State::Whole);
    }
  }

  enum class State : std::uint8_t { Unwritten, Started, Whole, Part, LastPart };
  static constexpr std::size_t kLargestRecord = 256 << 10;

 private:
  std::uint8_t* reserve(std::size_t size);
  bool wait_for_room(std::uint64_t end);
  static void commit(std::uint8_t* payload, std::size_t size, State state);
  void publish_in_parts(std::span<const std::uint8_t> bytes);

  RingMemory memory_;
  std::function<bool()> reader_lives_;
  std::mutex one_event_in_parts_;
  // These two are private to the process, so that a stray write to the ring cannot misdirect a writer.
  alignas(64) std::atomic<std::uint64_t> reserved_ = 0;
  alignas(64) std::atomic<std::uint64_t> room_until_ = RingMemory::kCapacity;
};

// Trusts nothing in the ring: the program can overwrite it.
class RingReader {
 public:
  explicit RingReader(int file) : memory_(file), damaged_(!memory_.mapped()) {}
  ~RingReader();

  // The next event, valid until the next call, or null if there is none yet. Once the writers are gone, it steps over
  // any record that they died in.
  const Event* next(bool writers_gone);

  // Events were lost. Nothing more will be read, and the writers no longer wait.
  bool damaged() const { return damaged_; }
  // A writer waits for room, though the next record has not been started.
  bool starved() const;
  void abandon();

 private:
  const Event* idle(bool writers_gone);
  void release(std::size_t record_size);

  RingMemory memory_;
  std::uint64_t position_ = 0;
  Bytes record_, parts_;
  std::array<Event, std::variant_size_v<Event>> events_;  // one of each kind, so that their memory is reused
  bool damaged_;
};

}  // namespace cuvet
