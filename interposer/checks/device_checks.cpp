#include "interposer/checks/device_checks.h"

#include <cstring>
#include <utility>

#include "interposer/checks/blocks.h"
#include "interposer/checks/bounds_table.h"
#include "interposer/checks/fetched_gaps.h"
#include "interposer/checks/pattern_probes.h"
#include "interposer/checks/watcher.h"

namespace cuvet::checks {

namespace {

namespace protocol = ptx::protocol;

Address pointer_at(const Bytes& arguments, std::uint32_t offset) {
  Address pointer = 0;
  if (offset + sizeof pointer <= arguments.size()) std::memcpy(&pointer, &arguments[offset], sizeof pointer);
  return pointer;
}

}  // namespace

struct DeviceChecks::State {
  State(Recorder& recorder, Device& checked, DeviceTraits traits)
      : device(checked),
        blocks(recorder.policy(), checked, traits, ranges),
        probes(recorder, checked, ranges),
        table(checked, ranges),
        watcher(recorder, checked, Judge(recorder, traits, ranges)) {}

  template <typename T>
  void write(Address to, const T& value) {
    device.write(to, std::as_bytes(std::span(&value, 1)));
  }

  Address allocate_zeroed(std::uint64_t bytes) {
    Address address = device.allocate(bytes);
    if (address == 0 && blocks.make_room()) address = device.allocate(bytes);
    if (address != 0) device.fill(address, 0, bytes / 4);
    return address;
  }

  // A program that launches no checked kernel gets no table and no thread.
  bool start() {
    if (control != 0) return true;
    if (table.directory() == 0 && !(blocks.make_room() && table.directory() != 0)) return false;
    auto* mailbox = static_cast<protocol::Mailbox*>(device.allocate_mapped(sizeof(protocol::Mailbox)));
    if (mailbox != nullptr) control = allocate_zeroed(sizeof(protocol::Control));
    if (control == 0) return false;
    write(control + offsetof(protocol::Control, mailbox), mailbox);
    watcher.start(mailbox);
    table.update();
    return true;
  }

  bool start_heap() {
    if (heap_leaves != 0) return true;
    heap_leaves = allocate_zeroed(protocol::kHeapLeaves * protocol::kHeapLeafBytes);
    write(control + offsetof(protocol::Control, heap_leaves), heap_leaves);
    return heap_leaves != 0;
  }

  Device& device;
  Ranges ranges;
  Blocks blocks;
  PatternProbes probes;

  std::mutex mutex;  // for the table and the control block
  BoundsTable table;
  Address control = 0;
  Address heap_leaves = 0;
  std::atomic<std::uint64_t> written_version = 0;
  std::uint32_t cleared_acquittals = 0;
  Watcher watcher;
};

DeviceChecks::DeviceChecks(Recorder& recorder, Device& device, DeviceTraits traits)
    : state_(std::make_unique<State>(recorder, device, traits)) {}

DeviceChecks::~DeviceChecks() = default;

Address DeviceChecks::allocate(std::uint64_t bytes, bool wants_pattern) {
  return state_->blocks.allocate(bytes, wants_pattern);
}

bool DeviceChecks::free(Address address) {
  drain();
  return state_->blocks.free(address);
}

bool DeviceChecks::make_room() { return state_->blocks.make_room(); }
std::uint64_t DeviceChecks::reclaimable_bytes() const { return state_->blocks.reclaimable_bytes(); }

DeviceChecks::Block DeviceChecks::block_at(Address address) const {
  const std::optional<Range> range = state_->ranges.find(address);
  return range && range->kind == Range::Kind::Block
             ? Block{range->base, range->size, !range->freed, range->unwritten == 0}
             : Block{};
}

void DeviceChecks::add(Address address, std::uint64_t bytes, bool piece, bool filled) {
  const Range::Kind kind = piece ? Range::Kind::Piece : Range::Kind::Whole;
  state_->ranges.insert({.base = address,
                         .size = bytes,
                         .padded = bytes,
                         .kind = kind,
                         .blank = filled ? Range::Blank::Pattern : Range::Blank::Unknown,
                         .unwritten = piece ? 0 : bytes});
}

void DeviceChecks::remove(Address address) {
  if (block_at(address).base == 0) state_->ranges.erase(address);
}

std::uint64_t DeviceChecks::retire(Address address) { return state_->ranges.retire(address); }
void DeviceChecks::forget(std::uint64_t retired, bool stays_reserved) {
  state_->ranges.forget(retired, stays_reserved);
}

std::optional<std::uint32_t> DeviceChecks::fill_word(std::uint64_t bytes) const {
  return state_->blocks.fills(bytes) ? std::optional(protocol::kPattern) : std::nullopt;
}

bool DeviceChecks::bind(std::span<const ptx::Checks> units,
                        const std::function<Address(const std::string&)>& address_of) {
  const std::lock_guard lock(state_->mutex);
  for (const ptx::Checks& unit : units) {
    if (unit.has_narrow_stores) note_byte_writes();
    if (unit.binding.empty()) continue;
    // A linker drops the variable along with the functions that no kernel calls.
    const Address variable = address_of(unit.binding);
    if (variable == 0) continue;
    if (!state_->start() || (unit.uses_heap && !state_->start_heap())) return false;
    const Address slots = state_->allocate_zeroed(std::max<std::size_t>(unit.sites.size(), 1) *
                                                  protocol::kSlotsPerSite * sizeof(protocol::Slot));
    if (slots == 0) return false;
    const std::uint32_t first_site = state_->watcher.add_sites(unit, slots);
    state_->write(variable, protocol::Binding{state_->table.directory(), state_->control, slots, first_site});
  }
  state_->device.finish();
  return true;
}

void DeviceChecks::name_kernel(const std::string& name, KernelId kernel) { state_->watcher.name_kernel(name, kernel); }

// The table is written before the launch is made, and apart from its stream, so that every stream and graph sees it.
void DeviceChecks::prepare_launch(KernelId kernel) {
  if (kernel != 0) state_->watcher.note_launch(kernel);
  const std::uint64_t version = state_->ranges.version();
  if (version == state_->written_version.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(state_->mutex);
  if (state_->control != 0) {
    state_->table.update();
    // What was valid may have been freed since.
    if (const std::uint32_t acquittals = state_->watcher.acquittals(); acquittals != state_->cleared_acquittals) {
      state_->cleared_acquittals = acquittals;
      state_->write(state_->control + offsetof(protocol::Control, next_allowed), std::uint32_t{0});
    }
    state_->device.finish();
  }
  state_->written_version.store(version, std::memory_order_release);
}

std::uint64_t DeviceChecks::memory_version() const { return state_->ranges.version(); }

bool DeviceChecks::work_out_limits(std::span<const ptx::Limit> limits, const Bytes& arguments,
                                   protocol::Bounds* bounds) const {
  Address pointer = 0;
  std::optional<Range> range;
  for (const ptx::Limit& limit : limits) {
    const Address previous = std::exchange(pointer, pointer_at(arguments, limit.argument_offset));
    if (pointer != previous) range = state_->ranges.meant_by(pointer);
    if (limit.is_written && range && range->unwritten != 0) return false;
    const Span usable = range ? range->usable() : Span{};
    *bounds++ = limit.apply(pointer, usable.begin, usable.end);
  }
  return true;
}

void DeviceChecks::note_written(Address to, std::uint64_t bytes, Address from) {
  if ((to | bytes) % 2 != 0) note_byte_writes();
  state_->ranges.mark_written({to, to + bytes}, from);
}

Span DeviceChecks::take_for_clearing(Address base) { return state_->ranges.take_for_clearing(base); }

std::vector<std::uint32_t> DeviceChecks::written_arguments(const Bytes& arguments) const {
  std::vector<std::uint32_t> offsets;
  for (std::uint32_t offset = 0; offset + sizeof(Address) <= arguments.size(); offset += sizeof(Address)) {
    const std::optional<Range> range = state_->ranges.meant_by(pointer_at(arguments, offset));
    if (range && range->unwritten == 0) offsets.push_back(offset);
  }
  return offsets;
}

void DeviceChecks::watch_red_zones(KernelId kernel, std::span<const Word> arguments) {
  state_->probes.watch_red_zones(kernel, arguments);
}

void DeviceChecks::drain() {
  state_->watcher.publish_counts();
  state_->probes.check_red_zones();
}

void DeviceChecks::copied_to_host(Address from, std::uint64_t bytes) {
  const std::optional<Range> block = state_->ranges.find(from);
  if (!block || block->base != from || block->kind != Range::Kind::Block || block->freed) return;
  if (bytes != 0 && bytes < block->size && block->blank != Range::Blank::Unknown) {
    state_->probes.measure_written(*block, bytes);
  }
}

void DeviceChecks::clear_gaps(const Copy& copy) const {
  constexpr std::uint64_t kWordBytes = sizeof protocol::kPattern;
  if (may_have_byte_writes()) return;
  const std::optional<Range> range = state_->ranges.find(copy.from.pointer.address);
  if (!range || range->blank == Range::Blank::Unknown || range->unwritten == 0) return;
  const Address first_unwritten = round_up(range->base + range->size - range->unwritten, kWordBytes);
  const Extent& extent = copy.extent;
  const auto start_of = [&](const Region& side, std::uint64_t row) {
    return side.pointer.address + row / extent.rows * side.slice_pitch + row % extent.rows * side.pitch;
  };
  for (std::uint64_t row = 0; row < extent.rows * extent.slices; ++row) {
    const Address from = start_of(copy.from, row);
    const std::uint64_t skipped = std::max(first_unwritten, round_up(from, kWordBytes)) - from;
    if (skipped < extent.width)
      clear_fetched_gaps({reinterpret_cast<std::byte*>(start_of(copy.to, row) + skipped), extent.width - skipped});
  }
}

}  // namespace cuvet::checks
