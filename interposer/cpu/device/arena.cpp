#include "interposer/cpu/device/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include "interposer/cpu/device/failure.h"

namespace cuvet::cpu {
namespace {

constexpr std::size_t kLargestSmallBlock = Arena::kPage / 2;
// So that scattered free ranges do not fail an allocation that a GPU would make.
constexpr std::size_t kSpanOverCapacity = 2;
constexpr std::size_t kHostPage = 4096;
// Up to this many blocks get host pages of their own, without which they cannot be closed.
constexpr std::size_t kMostPaddedBlocks = 16384;
constexpr std::size_t kQuarantineBlocks = 256;
constexpr std::size_t kQuarantineBytes = 64 << 20;
constexpr int kLazy = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

[[noreturn]] void refuse_for_address_space() {
  refuse("without the address space for a GPU's memory", "lift the limits of `ulimit -v` and `ulimit -f`");
}

// With an unused page or more at each end.
std::byte* reserve(std::size_t size, int protection) {
  size += 3 * Arena::kPage;
  void* start = mmap(nullptr, size, protection, kLazy, -1, 0);
  if (start == MAP_FAILED) refuse_for_address_space();
  madvise(start, size, MADV_DONTDUMP);
  return reinterpret_cast<std::byte*>(round_up(reinterpret_cast<Address>(start), Arena::kPage) + Arena::kPage);
}

void share(void* closed, void* open, std::size_t size) {
  const int file = memfd_create("cuvet-host-memory", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) != 0 ||
      mmap(closed, size, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED ||
      mmap(open, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    refuse_for_address_space();
  }
  close(file);
  madvise(closed, size, MADV_DONTDUMP);
  madvise(open, size, MADV_DONTDUMP);
}

}  // namespace

Arena::Arena(Executor& executor, std::size_t capacity, std::size_t step, HostAccess access)
    : executor_(executor),
      capacity_(capacity),
      span_(round_up(kSpanOverCapacity * capacity, kPage)),
      step_(step),
      access_(access) {
  std::byte* visible = reserve(span_, PROT_NONE);
  start_ = reinterpret_cast<Address>(visible);
  bytes_ = reserve(span_, PROT_READ | PROT_WRITE);
  if (access == HostAccess::Allowed) share(visible, bytes_, span_);
  pages_.give(start_, span_);
}

Address Arena::take(std::size_t size) {
  if (size > capacity_) return 0;
  const bool padded = access_ == HostAccess::Allowed && blocks_.size() < kMostPaddedBlocks;
  size = round_up(size, size > kLargestSmallBlock ? kPage : padded ? kHostPage : step_);
  const auto start = size > kLargestSmallBlock ? take_pages(size) : take_small(size);
  if (start) blocks_.emplace(*start, size);
  return start.value_or(0);
}

std::optional<Address> Arena::take_small(std::size_t size) {
  if (const auto start = small_.take(size)) return start;
  const auto page = take_pages(kPage);
  if (!page) return std::nullopt;
  ++small_pages_;
  small_.give(*page, kPage);
  return small_.take(size);
}

void Arena::give_back(Address start) {
  if (access_ == HostAccess::Faults || blocks_.at(start) > kQuarantineBytes) return reuse(start);
  protect(start, PROT_NONE);
  quarantine_.push_back(start);
  quarantined_bytes_ += blocks_.at(start);
  while (quarantine_.size() > kQuarantineBlocks || quarantined_bytes_ > kQuarantineBytes) {
    const Address oldest = quarantine_.front();
    quarantine_.pop_front();
    quarantined_bytes_ -= blocks_.at(oldest);
    protect(oldest, PROT_READ | PROT_WRITE);
    reuse(oldest);
  }
}

void Arena::protect(Address start, int protection) const {
  const Address first = round_up(start, kHostPage);
  const Address end = (start + blocks_.at(start)) / kHostPage * kHostPage;
  if (first < end) mprotect(reinterpret_cast<void*>(first), end - first, protection);
}

void Arena::reuse(Address start) {
  const std::size_t size = blocks_.extract(start).mapped();
  if (size > kLargestSmallBlock) return give_back_pages(start, size);
  // The last page is kept, or a loop of one allocation and one free would map and unmap it each time.
  if (small_.give(start, size) < kPage || small_pages_ == 1) return;
  const Address page = start / kPage * kPage;
  --small_pages_;
  give_back_pages(page, small_.withdraw(page));
}

std::optional<Address> Arena::take_pages(std::size_t size) {
  if (size > capacity_ - used_) return std::nullopt;
  const auto start = pages_.take(size);
  if (!start) return std::nullopt;
  used_ += size;
  if (access_ == HostAccess::Allowed) mprotect(reinterpret_cast<void*>(*start), size, PROT_READ | PROT_WRITE);
  executor_.map(*start, size, bytes_at(*start));
  return start;
}

void Arena::give_back_pages(Address start, std::size_t size) {
  executor_.unmap(start, size);
  if (access_ == HostAccess::Allowed) {
    mprotect(reinterpret_cast<void*>(start), size, PROT_NONE);
    madvise(bytes_at(start), size, MADV_REMOVE);
  } else {
    // A new mapping, since a fill may have put others here.
    if (mmap(bytes_at(start), size, PROT_READ | PROT_WRITE, kLazy | MAP_FIXED, -1, 0) == MAP_FAILED)
      refuse_for_address_space();
    madvise(bytes_at(start), size, MADV_DONTDUMP);
  }
  pages_.give(start, size);
  used_ -= size;
}

}  // namespace cuvet::cpu
