#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/pointer_table.h"

#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

constexpr int kDeepestNesting = 4;
constexpr std::size_t kMostVisited = 256;
// How far past a pointer into the device heap, whose blocks have no known size, an access is taken to come from it.
constexpr std::uint64_t kFarthestInHeap = 1 << 20;

bool same_block(const Pointer& a, const Pointer& b) {
  return a.address == b.address || (a.base != 0 && a.base == b.base);
}

class ShallowCopy : public Rule {
  using Rule::Rule;

  Finding* explain_access(const BadAccess& access) override {
    if (!access.is_stray() || !is_pageable(access.origin.kind) || (!access.loaded && access.from_argument())) {
      return nullptr;
    }
    const Crossing* crossing = uploaded(access);
    if (crossing == nullptr) return nullptr;
    const Key key = key_of(crossing->copy.stack);
    Finding* finding = find(key);
    if (finding == nullptr) finding = &describe_upload(key, *crossing, access);
    const std::string field = name_of(run_, *crossing);
    const std::string label = fmt::format("{} follows {} here", kernel_phrase(run_, access.kernel), code(field, "it"));

    rules::relate(*finding, label, place_in_kernel(access.location, access.launch));
    return finding;
  }

  Finding* explain_host_fault(const HostFault& fault, const Call* inside) override {
    const Crossing* crossing = downloaded(fault.address);
    if (crossing == nullptr) return nullptr;
    Finding& finding = describe_download(*crossing, fault.address.kind);
    relate(finding,
           fmt::format("the host {} through it here, and {}", fault.write ? "writes" : "reads",
                       inside != nullptr && inside->is_system_call() ? "the call fails" : "crashes"),
           fault.stack);
    return &finding;
  }

  Finding* explain_call(const Call& call) override {
    for (const Side& side : call.sides()) {
      if (overruns_table_of_rows(call, side)) return &describe_flat_copy(call.place, side, name_of(run_, call, side));
      // The copy back overwrote the host's own pointer, and a second copy takes it for the host's.

      const bool on_device = is_device_only(side.pointer().kind) || side.pointer().kind == MemoryKind::Reserved;
      if (side.claim != Side::Claim::Host || !on_device || side.span() == 0) continue;
      const Side* other = call.opposite(side);
      if (other == nullptr || is_pageable(other->pointer().kind) || !budget_.allows(call.place.stack)) continue;
      const Crossing* crossing = downloaded(side.pointer());
      if (crossing == nullptr) continue;
      Finding& finding = describe_download(*crossing, side.pointer().kind);
      relate(finding, fmt::format("{} takes it for a host {} here", call.place.api, side.role()), call.place.stack);
      return &finding;
    }
    return nullptr;
  }

  // A table that is copied with no overrun may be patched, or hold keys. So it waits for a kernel.
  void observe(const Call& call) override {
    if (!call.succeeded() || call.cause != nullptr) return;
    if (const auto* launch = call.as<Launch>(); launch != nullptr && !tables_.empty()) judge_tables(call, *launch);
    if (call.sides().empty() || !call.sides().front().written) return;
    const AllocationId target = call.sides().front().pointer().allocation;
    if (!tables_.empty()) tables_.erase(target);
    const auto* copy = call.as<Copy>();
    if (copy == nullptr || call.by_library || call.side_count != 2 || copy->to.pointer.offset() != 0) return;
    const Side& from = call.sides().back();
    if (target != 0 && is_table_of_rows(*copy, from.span())) tables_[target] = {call.place, from};
  }

  void judge_tables(const Call& call, const Launch& launch) {
    for (const Word& word : launch.words) {
      const auto table = tables_.extract(word.value.allocation);
      if (!table) continue;
      const auto& [place, from] = table.mapped();
      if (!takes_as_numbers(launch, word) || from.span() % from.first_word.size != 0) continue;
      relate(describe_flat_copy(place, from, buffer_name_of(run_, place.call, from.pointer())),
             fmt::format("{} takes the pointers for numbers here", kernel_phrase(run_, launch.kernel)),
             call.place.stack);
    }
  }

  // No pointer is a float or an int. Unsigned words may be hashed, and any may be moved.
  bool takes_as_numbers(const Launch& launch, const Word& word) {
    const Type* type = kernel_element(run_, launch.kernel, word.offset).type;
    if (type == nullptr) return false;
    const auto& accesses = run_.kernels.summary(launch.kernel).accesses;
    return std::any_of(accesses.begin(), accesses.end(), [&](const KernelAccess& access) {
      const bool counts =
          type->kind == Type::Kind::Signed && type->size == sizeof(int) && (access.uses & kUsedAsNumber) != 0;
      return access.argument_offset == word.offset && access.access != Access::Write &&
             (type->kind == Type::Kind::Float || counts);
    });
  }

  Finding& describe_flat_copy(const Place& place, const Side& table, const std::string& name) {
    const Key key = key_of(place.stack);
    // The matrix goes up and comes down by the same mistake.
    const Key by_size{0, table.span(), table.first_word.size};
    if (Finding* known = repeat(key)) return *known;
    Finding* finding = find(by_size);
    if (finding != nullptr) {
      relate(*finding, "the same is done here", place.stack);
      return *finding;
    }
    finding = &report(key, place,
                      fmt::format("{} takes {} for a flat matrix, but it holds only pointers to the rows", place.api,
                                  code(name, fmt::format("its {}", table.role()))));
    log_.alias(by_size, *finding);
    add_note(*finding, table.written ? "the copy overwrites the pointers, and not what they point at"
                                     : "a copy moves the pointers, and not what they point at");
    if (table.overruns())
      add_note(*finding, fmt::format("the {} bytes also run past the end of the table", table.span()));
    relate(*finding, fmt::format("the first row, of {}, is allocated here", counted(table.first_word.size, "byte")),
           table.first_word.allocated_at);
    finding->fix = "keep the matrix in one block and index it as [row * columns + column], or copy each row by itself";
    return *finding;
  }

  // Searches the device memory that the kernel can reach for the pointer that it followed.
  const Crossing* uploaded(const BadAccess& access) {
    std::vector<std::pair<AllocationId, int>> queue;
    if (access.from_argument()) queue.emplace_back(access.launch->pointer_at(access.argument_offset).allocation, 0);
    if (access.launch != nullptr) {
      for (const Word& word : access.launch->launch.words) queue.emplace_back(word.value.allocation, 0);
    }
    for (const auto& [id, name] : run_.allocations.symbols()) queue.emplace_back(id, 0);

    // Only the start of a copy is scanned, so a pointer from further on is known by its neighbours.
    const Crossing* neighbour = nullptr;
    for (std::size_t i = 0; i < queue.size(); ++i) {
      const auto [id, depth] = queue[i];
      const Allocation* allocation = run_.allocations.find(id);
      if (allocation == nullptr || !allocation->traffic) continue;
      for (const auto& [offset, crossing] : allocation->traffic->pointers) {
        if (same_block(crossing.value, access.origin)) return &crossing;
        if (neighbour == nullptr && crossing.copy_bytes > kScannedBytes && crossing.value.kind == access.origin.kind) {
          neighbour = &crossing;
        }
        if (crossing.value.allocation != 0 && depth < kDeepestNesting && queue.size() < kMostVisited) {
          queue.emplace_back(crossing.value.allocation, depth + 1);
        }
      }
    }
    return neighbour;
  }

  // The pointer, brought back inside something larger, that an address on the device most likely comes from.
  const Crossing* downloaded(const Pointer& address) {
    const bool in_heap = address.kind == MemoryKind::DeviceHeap || address.kind == MemoryKind::Reserved;
    if (!in_heap && !is_device_only(address.kind)) return nullptr;
    const Crossing* best = nullptr;
    const Crossing* neighbour = nullptr;
    for (const Crossing& crossing : run_.allocations.downloaded()) {
      const Address pointer = crossing.value.address;
      if (crossing.copy_bytes <= sizeof(Address) || pointer - address.base >= address.size) continue;
      if (in_heap && crossing.copy_bytes > kScannedBytes) neighbour = &crossing;
      if (pointer > address.address || (in_heap && address.address - pointer > kFarthestInHeap)) continue;
      if (best == nullptr || pointer >= best->value.address) best = &crossing;
    }
    return best != nullptr ? best : neighbour;
  }

  std::string pointer_phrase(const Crossing& crossing) {
    return code(name_of(run_, crossing), fmt::format("the pointer at byte {}", crossing.offset));
  }

  Finding& describe_upload(const Key& key, const Crossing& crossing, const BadAccess& access) {
    const std::string pointer = pointer_phrase(crossing);
    const std::string_view memory = memory_phrase(crossing.value.kind);
    Finding& finding = report(
        key, crossing.copy,
        fmt::format("{} takes {} to the device, but it still points into {}", crossing.copy.api, pointer, memory));
    add_note(finding, "a copy moves the pointer, and not what it points at");
    if (access.source != BadAccess::Source::Check) add_note(finding, witness_of(access));
    relate(finding, fmt::format("the {} that it points at are allocated here", counted(crossing.value.size, "byte")),
           crossing.value.allocated_at);
    finding.crossing = CrossingPicture{false, name_of(run_, crossing), std::string(memory)};
    finding.fix = fmt::format(
        "copy what {} points at into device memory of its own, and store that address in its place", pointer);
    if (is_vtable(crossing)) {
      finding.message = fmt::format(
          "{} takes an object with virtual functions to the device, but they remain the host's", crossing.copy.api);
      finding.fix = "construct objects that have virtual functions inside a kernel";
    }
    if (!access.dropped) finding.severity = Severity::Warning;
    return finding;
  }

  // The pointer to it is no field of the object's.
  bool is_vtable(const Crossing& crossing) {
    if (crossing.value.kind != MemoryKind::Global) return false;
    const auto target = run_.program.global_at(crossing.value.address);
    if (target && target->name.find("vtable") != std::string::npos) return true;
    const auto holder = run_.program.variable_at(crossing.copy.call, crossing.host.address + crossing.offset);
    return holder && holder->type != nullptr && holder->type->kind == Type::Kind::Struct;
  }

  Finding& describe_download(const Crossing& crossing, MemoryKind kind) {
    const Key key = key_of(crossing.copy.stack);
    if (Finding* known = repeat(key)) return *known;
    const std::string pointer = pointer_phrase(crossing);
    const std::string_view memory = memory_phrase(kind);
    Finding& finding = report(
        key, crossing.copy,
        fmt::format("{} brings {} to the host, but it still points into {}", crossing.copy.api, pointer, memory));
    add_note(finding, "a copy moves the pointer, and not what it points at");
    finding.crossing = CrossingPicture{true, name_of(run_, crossing), std::string(memory)};
    if (kind == MemoryKind::DeviceHeap || kind == MemoryKind::Reserved) {
      add_note(finding, "it comes from malloc or new in a kernel, which cudaMemcpy cannot reach either");
      finding.fix = "have a kernel copy the data into memory from cudaMalloc, and fetch that";
    } else {
      if (const Allocation* target = run_.allocations.find(crossing.value)) {
        relate(finding, "it points at memory allocated here", target->made.stack);
      }
      finding.fix =
          fmt::format("copy what {} points at into host memory, and store that address in its place", pointer);
    }
    return finding;
  }

  std::unordered_map<AllocationId, std::pair<Place, Side>> tables_;  // uploaded, and not yet given to a kernel
  Budget budget_;
};

}  // namespace

RuleDefinition shallow_copy() {
  return {"A pointer crossed inside a copied struct, and the other side follows it", Stage::Cause, make<ShallowCopy>};
}

}  // namespace cuvet::rules
