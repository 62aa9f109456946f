#include <algorithm>
#include <set>

#include "rules/evidence/naming.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

bool points_nowhere(const Pointer& pointer) {
  return pointer.kind == MemoryKind::Null || pointer.kind == MemoryKind::Unknown ||
         pointer.kind == MemoryKind::Reserved;
}

std::string what_it_is(const Pointer& pointer) {
  if (pointer.address == 0) return "is null";
  if (pointer.kind == MemoryKind::Null) return fmt::format("is {} bytes past null", pointer.address);
  return fmt::format("is {:#x}, where there is no buffer", pointer.address);
}

class InvalidPointer : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    if (!call.rejected()) return nullptr;
    for (const Side& side : call.sides()) {
      if (side.region.named || side.span() == 0) continue;
      if (points_nowhere(side.pointer()) || side.pointer().kind == MemoryKind::DeviceHeap) {
        return blame(call, side.pointer(), side.written ? Role::Destination : Role::Source, side.role());
      }
      if (call.as<Memset>() != nullptr && is_pageable(side.pointer().kind)) return blame_host_memset(call, side);
    }
    if (const auto* free = call.as<Free>();
        free != nullptr && points_nowhere(free->pointer) && free->pointer.address != 0) {
      return blame(call, free->pointer, Role::Destination, "argument");
    }
    if (const auto* request = call.as<Allocate>(); request != nullptr && points_nowhere(request->out) &&
                                                   request->family != Family::Mapped &&
                                                   request->family != Family::Foreign) {
      return blame(call, request->out, Role::Destination, "first argument");
    }
    return nullptr;
  }

  Finding* explain_access(const BadAccess& access) override {
    if (!access.is_stray() || is_pageable(access.origin.kind)) return nullptr;
    const Key key{access.launch != nullptr ? log_.line_of(access.launch->place.stack) : 0, access.kernel,
                  static_cast<std::uint64_t>(access.argument_offset)};
    if (Finding* known = repeat(key, access.count)) return known;
    if (Finding* unset = explain_unset_field(key, access)) return unset;
    if (Finding* earlier = access.loaded ? nullptr : continued(key, access.origin, "kernel")) {
      rules::relate(*earlier, kernel_phrase(run_, access.kernel) + " follows it too", access.location);
      return earlier;
    }

    Finding& finding = report(key, access,
                              fmt::format("{} {} through {}, which {}", kernel_phrase(run_, access.kernel),
                                          verb(access.access), origin_phrase(run_, access), what_it_is(access.origin)));
    finding.fix = access.origin.kind == MemoryKind::Null
                      ? "point it at memory from cudaMalloc before the launch, or test it in the kernel"
                      : "point it at memory from cudaMalloc before the launch";
    if (!access.loaded) suggest_origin(finding, access.origin, "kernel");
    name_cause(finding, access);
    return &finding;
  }

  void name_cause(Finding& finding, const BadAccess& access) {
    if (access.argument_offset < 0 && access.variable.empty() && access.origin.kind == MemoryKind::Null) {
      add_note(
          finding,
          "malloc and new in a kernel give null once their heap is used up; cudaLimitMallocHeapSize sets its size");
    }
    if (!access.loaded || !access.from_argument()) return;
    const Type* element = element_type(argument_at(run_, access.kernel, access.argument_offset).type);
    const Allocation* table = run_.allocations.find(access.launch->pointer_at(access.argument_offset));
    if (element == nullptr || element->kind != Type::Kind::Pointer || table == nullptr || !table->traffic) return;
    const Transfer& fill = table->traffic->last_fill;
    const auto is_known = [](const auto& entry) { return entry.second.value.kind != MemoryKind::Unknown; };
    if (table->traffic->uploads == 0 || !fill.place ||
        std::any_of(table->traffic->pointers.begin(), table->traffic->pointers.end(), is_known))
      return;
    relate(finding, "the kernel takes a table of pointers, but this copy puts none there", fill.place.stack);
    finding.fix = "a two-dimensional array is flat: take a plain pointer, and index it as [row * columns + column]";
  }

  // The kernel loaded a pointer from device memory in which none was stored.
  Finding* explain_unset_field(const Key& key, const BadAccess& access) {
    if (!access.loaded || !access.from_argument()) return nullptr;
    const Pointer holder = access.launch->pointer_at(access.argument_offset);
    const Allocation* allocation = run_.allocations.find(holder);
    if (allocation == nullptr || !is_device_only(allocation->kind)) return nullptr;
    if (Finding* cause = allocation->spoiled_for(access.launch)) return cause;
    if (!allocation->untouched_by_kernels(access.launch->place.call)) return nullptr;

    const Element element = element_of(run_, *allocation, access.launch);
    std::vector<std::string> fields;
    bool unset = !allocation->copied_into(0, allocation->size);
    for (const KernelAccess& candidate : run_.kernels.summary(access.kernel).accesses) {
      if (candidate.argument_offset != static_cast<std::uint32_t>(access.argument_offset) ||
          candidate.hops.size() != 1) {
        continue;
      }
      const std::uint64_t slot = holder.offset() + candidate.hops.front().offset;
      if (allocation->copied_into(slot, slot + sizeof(Address))) continue;
      unset = true;
      const std::string field = element.type != nullptr ? code(field_at(*element.type, slot)) : "";
      if (!field.empty() && std::find(fields.begin(), fields.end(), field) == fields.end()) fields.push_back(field);
    }
    if (!unset) return nullptr;

    const std::string name = code(name_of(run_, access.launch->place.call, holder),
                                  argument_phrase(run_, *access.launch, access.argument_offset));
    Finding& finding = report(
        key, access,
        fmt::format("{} follows a pointer inside {} that was never stored", kernel_phrase(run_, access.kernel), name));
    if (!fields.empty()) add_note(finding, fmt::format("no copy wrote {}", listed(fields)));
    add_note(finding, "cudaMalloc stores an address on the host only, and leaves new device memory unset");
    relate(finding, "the memory that should hold the pointer is allocated here", allocation->made.stack);
    finding.fix =
        "copy the pointer into its field: cudaMemcpy(&d_struct->field, &pointer, sizeof pointer, "
        "cudaMemcpyHostToDevice)";
    return &finding;
  }

  // One bad pointer is uploaded to, given to a kernel and fetched from. A second use of the same sort is another's.
  Finding* continued(const Key& key, const Pointer& pointer, std::string_view use) {
    Finding* cause = run_.failed_allocation ? run_.failed_allocation->cause : nullptr;
    if (cause != nullptr && cause->id != 0) return cause;
    if (last_.finding == nullptr || last_.address != pointer.address || !last_.uses.insert(use).second) return nullptr;
    log_.alias(key, *last_.finding);
    return last_.finding;
  }

  void suggest_origin(Finding& finding, const Pointer& pointer, std::string_view use) {
    last_ = {&finding, pointer.address, {use}};
    if (run_.failed_allocation) {
      const auto& [place, error, cause] = *run_.failed_allocation;
      relate(finding, fmt::format("{} failed here with {}, and the program went on", place.api, error), place.stack);
    } else if (pointer.kind != MemoryKind::Null) {
      add_note(finding, "an unset variable or field holds such values");
    }
  }

  Finding* blame(const Call& call, const Pointer& pointer, Role role, std::string_view role_name) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    if (Finding* earlier = continued(key, pointer, role_name)) {
      relate(*earlier, fmt::format("{} is given it too", call.place.api), call.place.stack);
      return earlier;
    }
    std::string name = argument_text(run_, call.place, role);
    if (name.empty()) name = name_of(run_, call.place.call, pointer);
    const std::string subject =
        fmt::format("the {} of {}{}", role_name, call.place.api, name.empty() ? "" : fmt::format(", `{}`,", name));
    if (pointer.kind == MemoryKind::DeviceHeap || was_downloaded(pointer)) {
      Finding& finding =
          report(key, call, subject + " comes from malloc or new in a kernel, which the host's calls cannot reach");
      finding.fix = "work on that memory in kernels only; to fetch it, have one copy it into memory from cudaMalloc";
      return &finding;
    }
    Finding& finding = report(key, call, fmt::format("{} {}", subject, what_it_is(pointer)));
    suggest_origin(finding, pointer, role_name);
    finding.fix = fmt::format("point {} at a buffer before this call", code(name, "it"));
    return &finding;
  }

  bool was_downloaded(const Pointer& pointer) {
    const auto& crossings = run_.allocations.downloaded();
    return pointer.kind == MemoryKind::Reserved &&
           std::any_of(crossings.begin(), crossings.end(),
                       [&](const Crossing& crossing) { return crossing.value.address == pointer.address; });
  }

  Finding* blame_host_memset(const Call& call, const Side& side) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding =
        report(key, call,
               fmt::format("{} needs device memory, but {} points into {}", call.place.api,
                           code(name_of(run_, call, side), "its destination"), memory_phrase(side.pointer().kind)));
    relate(finding, "allocated here", side.pointer().allocated_at);
    finding.fix = "pass the device's pointer, or use memset for host memory";
    return &finding;
  }

  struct {
    Finding* finding = nullptr;
    Address address = 0;
    std::set<std::string_view> uses;
  } last_;
};

}  // namespace

RuleDefinition invalid_pointer() {
  return {"A call or kernel uses a null, unset or unknown pointer", Stage::Symptom, make<InvalidPointer>};
}

}  // namespace cuvet::rules
