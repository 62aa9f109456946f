#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "interposer/events.h"
#include "interposer/memory/rounding.h"
#include "ptx/rewrite/protocol.h"

namespace cuvet::checks {

constexpr std::uint64_t kPageBytes = std::uint64_t{1} << ptx::protocol::kPageBits;
constexpr std::uint64_t kGranuleBytes = std::uint64_t{1} << ptx::protocol::kGranuleBits;

struct Span {
  Address begin = 0, end = 0;

  bool holds(Address address, std::uint64_t bytes) const {
    return address >= begin && address < end && bytes <= end - address;
  }
};

struct Range {
  enum class Kind : std::uint8_t {
    Block,    // one of our own, with a red zone
    Whole,    // another allocation
    Piece,    // it may be one object with its neighbours, as mapped and registered memory may
    Foreign,  // valid memory that no call announced
  };

  // What its unwritten words hold.
  enum class Blank : std::uint8_t { Unknown, Pattern, PatternOrZero };

  Address base = 0;
  std::uint64_t size = 0;
  std::uint64_t padded = 0;  // with the red zone
  Kind kind = Kind::Whole;
  Blank blank = Blank::Unknown;
  bool freed = false;
  std::uint64_t retired = 0;
  std::uint64_t unwritten = 0;  // the last so many bytes may hold the fill pattern

  Span usable() const { return {base, freed ? base : base + size}; }
  Address limit() const { return base + padded; }
};

// The memory that kernels may use, and what has changed since the device's table was written. Thread-safe. A waiting
// kernel depends on its lock, so that is never held across a call to the device.
class Ranges {
 public:
  ~Ranges() { ++changes_anywhere_; }

  // Replaces what it overlaps.
  void insert(const Range& range);
  void erase(Address base);
  void mark_freed(Address base);
  // For a copy from `from`, or a memset if that is 0.
  void mark_written(Span span, Address from);
  // The part that may hold the pattern, which the caller is to turn into zeros. Empty from the second time.
  Span take_for_clearing(Address base);
  // The range that holds `address`, or whose red zone does.
  std::optional<Range> find(Address address) const;
  // The memory that a pointer most likely stands for: what it points into or just past, or else what it lies just
  // before, as the base of an array that counts from one does.
  std::optional<Range> meant_by(Address pointer) const;
  // The addresses around `address`, which no range holds, that no range holds either.
  Span gap_around(Address address) const;

  // A retired range stays valid, whatever replaces it, until it is forgotten. Returns 0 for an unknown base.
  std::uint64_t retire(Address base);
  void forget(std::uint64_t retired, bool keeps_as_freed);
  std::optional<Span> find_retired(Address address, std::uint64_t bytes) const;

  // Grows with each change.
  std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
  // Grows with each change to any Ranges, and when one's last unwritten bytes are written.
  static std::uint64_t changes_anywhere() { return changes_anywhere_.load(std::memory_order_acquire); }
  // The changed spans, by the start of their page.
  std::map<Address, Span> take_changes();
  // The first `most` ranges that overlap `span`.
  std::vector<Range> within(Span span, std::size_t most) const;

 private:
  using Map = std::map<Address, Range>;

  Map::const_iterator first_reaching(Address address) const;
  void note_change(const Range& range);

  mutable std::mutex mutex_;
  Map ranges_;
  std::map<std::uint64_t, Span> retired_;
  std::uint64_t last_retired_ = 0;
  std::map<Address, Span> changes_;
  std::atomic<std::uint64_t> version_ = 0;
  static inline std::atomic<std::uint64_t> changes_anywhere_ = 0;
};

}  // namespace cuvet::checks
