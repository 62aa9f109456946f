#include "interposer/checks/blocks.h"

#include <algorithm>
#include <utility>

namespace cuvet::checks {
namespace {

using ptx::protocol::kPattern;

constexpr std::uint64_t kLeastRedZone = 128;
constexpr std::uint64_t kMaxQuarantineBytes = 256 << 20;
constexpr std::size_t kMaxQuarantineBlocks = 1024;
constexpr std::uint64_t kMaxStockedSize = 256 << 10;
constexpr std::uint64_t kMaxBatch = 64;
constexpr std::uint64_t kMaxStockBytes = 8 << 20;
constexpr std::uint32_t kMaxRedPages = 128;

// The driver gives a large block whole pages.
bool costs_a_page(std::uint64_t bytes, std::uint64_t padded) { return padded > round_up(bytes, kPageBytes); }

}  // namespace

Address Blocks::allocate(std::uint64_t bytes, bool wants_pattern) {
  if (bytes == 0 || bytes > INT64_MAX) return 0;
  std::uint64_t padded = round_up(bytes + kLeastRedZone, kGranuleBytes);
  if (costs_a_page(bytes, padded) && red_pages_ >= kMaxRedPages) padded = bytes;
  const bool is_filled = wants_pattern && fills(bytes);
  const std::uint64_t unfilled = is_filled ? 0 : round_down(bytes, 4);
  Address address = padded <= kMaxStockedSize && is_filled ? take_small(padded) : take_large(unfilled, padded);
  if (address == 0 && make_room()) address = take_large(unfilled, padded);
  if (address == 0) address = take_large(unfilled, padded = bytes);
  if (address == 0) return 0;
  red_pages_ += costs_a_page(bytes, padded);
  ranges_.insert({.base = address,
                  .size = bytes,
                  .padded = padded,
                  .kind = Range::Kind::Block,
                  .blank = is_filled ? Range::Blank::Pattern : Range::Blank::Unknown,
                  .unwritten = is_filled ? bytes : 0});
  return address;
}

// The fill ends before the program has the address, since it may write there in ways that cuvet does not see.
Address Blocks::take_large(std::uint64_t unfilled, std::uint64_t padded) {
  const Address address = device_.allocate(padded);
  if (address == 0) return 0;
  device_.fill(address + unfilled, kPattern, (padded - unfilled) / 4);
  device_.finish();
  return address;
}

Address Blocks::take_small(std::uint64_t padded) {
  std::unique_lock lock(mutex_);
  Stock& stock = stocks_[padded];
  if (stock.filled.empty()) {
    std::vector<Address> batch = std::exchange(stock.used, {});
    stock_bytes_ -= batch.size() * padded;
    const std::uint64_t room = (kMaxStockBytes - std::min(stock_bytes_, kMaxStockBytes)) / padded;
    const std::uint64_t wanted = batch.empty() ? std::min(stock.next_batch, room + 1) : 0;
    stock.next_batch = std::min(stock.next_batch * 2, kMaxBatch);
    lock.unlock();
    while (batch.size() < wanted) {
      const Address address = device_.allocate(padded);
      if (address == 0) break;
      batch.push_back(address);
    }
    if (batch.empty()) return 0;
    for (const Address address : batch) device_.fill(address, kPattern, padded / 4);
    device_.finish();
    lock.lock();
    stock.filled.insert(stock.filled.end(), batch.rbegin(), batch.rend());
    stock_bytes_ += batch.size() * padded;
  }
  const Address address = stock.filled.back();
  stock.filled.pop_back();
  stock_bytes_ -= padded;
  return address;
}

bool Blocks::free(Address address) {
  std::vector<Address> expired;
  {
    const std::lock_guard lock(mutex_);
    const std::optional<Range> range = ranges_.find(address);
    if (!range || range->base != address || range->kind != Range::Kind::Block || range->freed) return false;
    ranges_.mark_freed(address);
    red_pages_ -= costs_a_page(range->size, range->padded);
    if (policy_.quarantine && range->padded <= kMaxQuarantineBytes) {
      quarantine_.push_back({address, range->limit()});
      quarantine_bytes_ += range->padded;
    } else {
      expired.push_back(address);
    }
    for (; quarantine_bytes_ > kMaxQuarantineBytes || quarantine_.size() > kMaxQuarantineBlocks;
         quarantine_.pop_front()) {
      const Span oldest = quarantine_.front();
      quarantine_bytes_ -= oldest.end - oldest.begin;
      if (!restock(oldest)) expired.push_back(oldest.begin);
    }
  }
  release(expired);
  return true;
}

// It stays marked as freed until it is handed out again.
bool Blocks::restock(Span block) {
  const auto stock = stocks_.find(block.end - block.begin);
  if (stock == stocks_.end() || stock->second.used.size() == kMaxBatch || stock_bytes_ >= kMaxStockBytes) return false;
  stock->second.used.push_back(block.begin);
  stock_bytes_ += stock->first;
  return true;
}

bool Blocks::make_room() {
  std::vector<Address> held;
  {
    const std::lock_guard lock(mutex_);
    for (const Span& block : quarantine_) held.push_back(block.begin);
    for (auto& [padded, stock] : stocks_) {
      held.insert(held.end(), stock.filled.begin(), stock.filled.end());
      held.insert(held.end(), stock.used.begin(), stock.used.end());
      stock = {};
    }
    quarantine_.clear();
    quarantine_bytes_ = stock_bytes_ = 0;
  }
  release(held);
  return !held.empty();
}

std::uint64_t Blocks::reclaimable_bytes() const {
  const std::lock_guard lock(mutex_);
  // The driver takes memory by the page, and small blocks share theirs.
  std::uint64_t bytes = 0;
  for (const Span& block : quarantine_) {
    if (block.end - block.begin > kPageBytes / 2) bytes += round_up(block.end - block.begin, kPageBytes);
  }
  return bytes;
}

void Blocks::release(const std::vector<Address>& blocks) {
  for (const Address address : blocks) {
    ranges_.erase(address);
    device_.release(address);
  }
}

}  // namespace cuvet::checks
