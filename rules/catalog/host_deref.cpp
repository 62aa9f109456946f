#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class HostDeref : public Rule {
  using Rule::Rule;

  Finding* explain_host_fault(const HostFault& fault, const Call* inside) override {
    if (!fault.address_known) return nullptr;
    const Allocation* allocation = run_.allocations.find(fault.address);
    if (!is_device_only(fault.address.kind) && !is_on_device(fault.address, allocation)) return nullptr;

    const Place place = inside != nullptr ? inside->place : now(fault.stack);
    const Key key = key_of(place.stack);
    if (Finding* known = repeat(key)) return known;
    std::string name = name_of(run_, inside != nullptr ? inside->place.call : fault.id, fault.address);
    const MemoryKind kind = allocation != nullptr ? allocation->kind : fault.address.kind;
    const std::string memory = name.empty() ? std::string(memory_phrase(kind))
                                            : fmt::format("`{}`, which is {}{}", name,
                                                          kind == MemoryKind::Symbol ? "" : "in ", memory_phrase(kind));
    Finding& finding =
        report(key, place, fmt::format("{} {} {}", actor(fault, inside), fault.write ? "writes to" : "reads", memory));
    const bool refused = inside != nullptr && inside->is_system_call();
    add_note(finding, fmt::format("the host cannot touch device memory, so {}",
                                  refused ? "the call fails with EFAULT and moves nothing"
                                          : "the program gets a segmentation fault"));
    if (allocation != nullptr) describe_allocation(finding, *allocation, fault);
    if (const Crossing* crossing = carrier_of(fault.address)) {
      relate(finding, "this copy brought the pointer to the host", crossing->copy.stack);
    }
    finding.crossing = CrossingPicture{true, std::move(name), std::string(memory_phrase(kind))};
    finding.fix = fix(fault, inside, kind);
    return &finding;
  }

  // The program's own guard pages are reserved too. The device's ranges are known by what else lies in them.
  bool is_on_device(const Pointer& address, const Allocation*& allocation) {
    if (address.kind != MemoryKind::Reserved) return false;
    if (carrier_of(address) != nullptr) return true;
    const Allocation* below = run_.allocations.below(address.address);
    if (below == nullptr || !is_device_only(below->kind) || below->base < address.base) return false;
    // Neighbouring reservations merge, so only the granule that the driver took for the allocation is certain.
    constexpr Address kGranule = 2 << 20;
    if (address.address / kGranule != (below->base + below->size - 1) / kGranule) return false;
    allocation = below;
    return true;
  }

  const Crossing* carrier_of(const Pointer& address) {
    const auto& crossings = run_.allocations.downloaded();
    const auto found = std::find_if(crossings.rbegin(), crossings.rend(), [&](const Crossing& crossing) {
      return crossing.value.address - address.base < address.size;
    });
    return found != crossings.rend() ? &*found : nullptr;
  }

  // The library function that the user's code called, if the fault is inside one.
  std::string actor(const HostFault& fault, const Call* inside) {
    if (inside != nullptr) return std::string(inside->place.api);
    std::string callee;
    bool in_library = false;
    for (const Location& frame : run_.program.frames(fault.stack)) {
      if (frame.owner == Owner::User) break;
      callee = frame.function;
      in_library = true;
    }
    for (const std::string_view known : {"memcpy", "memmove", "memset", "memcmp", "strlen"}) {
      if (callee.find(known) != std::string::npos) return known == "memmove" ? "memcpy or memmove" : std::string(known);
    }
    if (!in_library) return "host code";
    return callee.empty() || callee.starts_with('_') ? "host code, inside a library function,"
                                                     : fmt::format("host code, inside `{}`,", callee);
  }

  void describe_allocation(Finding& finding, const Allocation& allocation, const HostFault& fault) {
    const std::uint64_t offset = fault.address.address - allocation.base;
    const Element element = element_of(run_, allocation);
    if (element.size > 1 && allocation.size > element.size) {
      add_note(finding, fmt::format("it is at index {} of {} {} ({} bytes)", offset / element.size,
                                    allocation.size / element.size, element.plural(), allocation.size));
    } else {
      const std::string field = element.type != nullptr ? field_at(*element.type, offset) : std::string();
      add_note(finding, fmt::format("it is at byte {} of {}{}", offset, allocation.size,
                                    field.empty() ? "" : ", in " + code(field)));
    }
    relate(finding, fmt::format("allocated here, by {}", allocation.made.api), allocation.made.stack);
  }

  static std::string fix(const HostFault& fault, const Call* inside, MemoryKind kind) {
    if (inside != nullptr && inside->as<Allocate>() != nullptr) {
      return "allocate into a pointer on the host, then store that pointer in the device's struct with cudaMemcpy";
    }
    if (inside != nullptr && inside->as<Launch>() != nullptr) {
      return "list the address of each argument: `&p` for a pointer `p`";
    }
    if (kind == MemoryKind::DeviceHeap || kind == MemoryKind::Reserved) {
      return "have a kernel copy the data into memory from cudaMalloc, and fetch that";
    }
    return fault.write ? "write a host buffer and upload it with cudaMemcpy, or allocate with cudaMallocManaged"
                       : "fetch the data with cudaMemcpy and read the copy, or allocate with cudaMallocManaged";
  }
};

}  // namespace

RuleDefinition host_deref() { return {"Host code touches device memory", Stage::Misuse, make<HostDeref>}; }

}  // namespace cuvet::rules
