#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/pointer_table.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

// Past this, a structure that merely starts with a pointer to a block of its own size is out of the question.
constexpr std::uint64_t kLargestLookalike = 64;
constexpr std::uint64_t kLargestContainer = 32;  // a std::string

class AddressOfPointer : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    if (const auto* request = call.as<Allocate>()) return explain_allocation(call, *request);
    if (const auto* free = call.as<Free>()) {
      return call.rejected() ? explain_free(call, free->pointer) : nullptr;
    }
    for (const Side& side : call.sides()) {
      if (side.region.named || side.span() == 0) continue;
      if (is_pageable(side.pointer().kind) && side.first_word.base != 0) {
        if (!means_device_pointer(call, side) && !means_host_pointer(call, side) && !means_single_value(call, side))
          continue;
        Finding* finding = blame_address(call, side.pointer(), side.first_word.kind, side.role());
        Allocation* meant = run_.allocations.find(side.first_word);
        if (meant != nullptr && side.written) meant->spoiled = finding;
        return finding;
      }
      if (means_to_store_pointer(call, side)) return blame_value(call, side);
    }
    return nullptr;
  }

  Finding* explain_access(const BadAccess& access) override {
    if (!access.is_stray() || access.loaded || !access.from_argument()) return nullptr;
    const Place& launch = access.launch->place;
    const Allocation* held = held_at(launch.call, access.origin);
    if (held == nullptr) return nullptr;

    // A struct that starts with a device pointer, or a table of them, is host memory that was meant to be passed.
    const Type* wanted = element_type(argument_at(run_, access.kernel, access.argument_offset).type);
    if (wanted == nullptr || wanted->kind == Type::Kind::Struct || wanted->kind == Type::Kind::Pointer) {
      const auto variable = run_.program.variable_at(launch.call, access.origin.address);
      if (!variable || variable->outer_size != sizeof(Address) || variable->outer_type != variable->type) {
        return nullptr;
      }
    }
    const Key key = key_of(launch.stack);
    if (Finding* known = find(key)) return known;
    const std::string name = name_of(run_, *held);
    Finding& finding = report(key, launch,
                              fmt::format("{} is given the address of {}, not the device address in it",
                                          kernel_phrase(run_, access.kernel), code(name, "a pointer")));
    rules::relate(finding, "as a result, it follows a pointer to host memory", access.location);
    relate(finding, "the device address is stored there by this call", held->made.stack);
    finding.fix = remove_ampersand(name);
    return &finding;
  }

  // The allocation whose address the host variable at `pointer` holds.
  const Allocation* held_at(CallId call, const Pointer& pointer) {
    const Allocation* held = is_pageable(pointer.kind) ? run_.allocations.stored_at(pointer.address) : nullptr;
    if (held == nullptr) return nullptr;
    const auto variable = run_.program.variable_at(call, pointer.address);
    const bool reused = variable && variable->type != nullptr && variable->type->kind != Type::Kind::Pointer;
    return reused ? nullptr : held;
  }

  // Host memory that holds a device address stands where device memory is due.
  bool means_device_pointer(const Call& call, const Side& side) {
    if (side.first_word.allocation == 0) return false;
    if (side.claim != Side::Claim::Device) {
      return side.overruns() && side.bytes_left() >= sizeof(Address) && is_lone_pointer(call, side);
    }
    if (side.room.exact && side.room.size() == sizeof(Address)) return true;
    const std::string text = argument_text(run_, call.place, side.written ? Role::Destination : Role::Source);
    if (!text.empty()) return text.find('&') != std::string::npos && !copies_whole(side);
    return !copies_whole(side);
  }

  static bool copies_whole(const Side& side) {
    return side.room.exact && side.at_start() && side.span() == side.room.size();
  }

  bool is_lone_pointer(const Call& call, const Side& side) {
    if (side.room.exact && side.room.size() == sizeof(Address)) return true;
    const std::string text = argument_text(run_, call.place, side.written ? Role::Destination : Role::Source);
    return text.find('&') != std::string::npos || side.span() == side.first_word.size;
  }

  // A pointer or container that holds a host buffer stands where that buffer is due.
  static bool means_host_pointer(const Call& call, const Side& side) {
    const Pointer& buffer = side.first_word;
    if (is_device_only(buffer.kind) || buffer.offset() != 0 || side.span() > buffer.size) return false;
    // A table of rows that lie in one block starts with a pointer to that block, as a vector does.
    if (side.room.exact && side.room.size() > kLargestContainer && overruns_table_of_rows(call, side)) return false;
    // A string's buffer has room for its terminator.
    const bool fills_buffer = side.span() == buffer.size || side.span() + 1 == buffer.size;
    if (side.room.exact) return side.overruns() && (side.room.size() == sizeof(Address) || fills_buffer);
    if (!fills_buffer || side.span() <= kLargestLookalike) return false;
    // A destination may hold any stale pointer, and a square matrix of doubles has rows as large as its table of rows.
    return side.overruns() || (!side.written && !is_table(*call.as<Copy>()));
  }

  // A pointer to one value stands where the value is due, and the copy is too short to overrun it.
  bool means_single_value(const Call& call, const Side& side) {
    const Pointer& value = side.first_word;
    const Side* other = call.opposite(side);
    if (other == nullptr || value.kind != MemoryKind::HostHeap || value.offset() != 0 || side.span() != value.size ||
        side.span() > sizeof(Address))
      return false;
    // Half of a pointer is of no use, but a destination may hold a stale one.
    if (!side.written && side.span() == sizeof(int)) return true;
    const Allocation* device = run_.allocations.find(other->pointer());
    const auto variable =
        device != nullptr ? run_.program.variable_at(call.place.call, side.pointer().address) : std::nullopt;
    const Type* meant = variable && variable->type != nullptr && variable->type->kind == Type::Kind::Pointer
                            ? element_type(variable->type)
                            : nullptr;
    const Type* held = meant != nullptr ? declared_element(run_, *device).type : nullptr;
    return held != nullptr && held->kind != Type::Kind::Pointer && held->name == meant->name;
  }

  static bool is_table(const Copy& copy) {
    const std::uint64_t pointers =
        std::count_if(copy.words.begin(), copy.words.end(), [](const Word& word) { return word.value.base != 0; });
    return pointers * kLargestLookalike >= std::min(copy.extent.width, kScannedBytes);
  }

  // One pointer's worth is uploaded from the start of a device array.
  static bool means_to_store_pointer(const Call& call, const Side& side) {
    const Side* target = call.opposite(side);
    return !side.written && side.claim == Side::Claim::Host && side.pointer().kind == MemoryKind::Device &&
           side.at_start() && side.span() == sizeof(Address) && side.room.size() > sizeof(Address) &&
           target != nullptr && is_device_only(target->pointer().kind);
  }

  static std::string remove_ampersand(const std::string& name) {
    return name.empty() ? "pass the pointer itself, without `&`" : fmt::format("pass `{0}` in place of `&{0}`", name);
  }

  Finding* blame_address(const Call& call, const Pointer& address, MemoryKind held, std::string_view role) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    const auto variable = run_.program.variable_at(call.place.call, address.address);
    const bool container =
        variable && variable->outer_type != nullptr && variable->outer_type->name.starts_with("std::");
    const std::string name = !variable ? "" : container ? variable->outer_name : variable->name;
    Finding& finding = report(key, call,
                              fmt::format("{} is given the address of {}{}{}, not the address in it", call.place.api,
                                          code(name, "a pointer"), role.empty() ? "" : " as its ", role));
    if (held != MemoryKind::Unknown) {
      add_note(finding, fmt::format("{} is a variable on the host that points into {}", code(name, "that pointer"),
                                    memory_phrase(held)));
    }
    finding.fix = container ? fmt::format("pass `{}.data()`", name) : remove_ampersand(name);
    return &finding;
  }

  Finding* blame_value(const Call& call, const Side& source) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    const std::string name = name_of(run_, call, source);
    Finding& finding = report(key, call,
                              fmt::format("{} copies the first 8 bytes that {} points at, not the pointer",
                                          call.place.api, code(name, "its source")));
    add_note(finding,
             fmt::format("the source should be on the host, but is a device buffer of {} bytes", source.room.size()));
    finding.fix = name.empty() ? "pass the address of the pointer, with `&`" : fmt::format("pass `&{}`", name);
    return &finding;
  }

  Finding* explain_free(const Call& call, const Pointer& pointer) {
    if (const Allocation* held = held_at(call.place.call, pointer)) return blame_address(call, pointer, held->kind, "");
    const auto variable =
        is_pageable(pointer.kind) ? run_.program.variable_at(call.place.call, pointer.address) : std::nullopt;
    if (!variable || variable->type == nullptr || variable->type->kind != Type::Kind::Pointer) return nullptr;
    const bool spelled = argument_text(run_, call.place, Role::Destination).starts_with('&');
    return spelled ? blame_address(call, pointer, MemoryKind::Unknown, "") : nullptr;
  }

  Finding* explain_allocation(const Call& call, const Allocate& request) {
    const MemoryKind kind = request.out.kind;
    if (!call.rejected() || (kind != MemoryKind::Null && kind != MemoryKind::Unknown)) return nullptr;
    if (request.family != Family::Malloc && request.family != Family::Pool && request.family != Family::HostAlloc) {
      return nullptr;
    }
    const std::string text = argument_text(run_, call.place, Role::Destination);
    // `&object->field` of a null object is another mistake.
    if (text.find('&') != std::string::npos || (request.out.address != 0 && kind == MemoryKind::Null)) return nullptr;
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding =
        report(key, call,
               fmt::format("{} is given a pointer's value, but needs its address to store the result", call.place.api));
    add_note(finding, fmt::format("{} is {:#x}, where nothing can be stored", code(text, "the first argument"),
                                  request.out.address));
    finding.fix = "pass the address of the pointer, with `&`";
    return &finding;
  }
};

}  // namespace

RuleDefinition address_of_pointer() {
  return {"&p is given where p was meant, or the reverse", Stage::Cause, make<AddressOfPointer>};
}

}  // namespace cuvet::rules
