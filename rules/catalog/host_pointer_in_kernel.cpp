#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class HostPointerInKernel : public Rule {
  using Rule::Rule;

  Finding* explain_access(const BadAccess& access) override {
    if (!access.is_stray() || !is_pageable(access.origin.kind)) return nullptr;
    const Key key =
        access.launch != nullptr ? key_of(access.launch->place.stack, access.kernel) : Key{0, access.kernel};
    Finding* finding = find(key);
    if (finding == nullptr) finding = &describe(key, access);
    if (!budget_.allows(finding->id)) return finding;

    const std::string origin = origin_phrase(run_, access);
    if (finding->message.find(origin) == std::string::npos) {
      add_note(*finding, fmt::format("{} points into {} too", origin, memory_phrase(access.origin.kind)));
    }
    if (access.location.line != 0 && access.location.owner == Owner::User &&
        access.location.line != finding->location.line) {
      rules::relate(*finding, fmt::format("the kernel {} through it here", verb(access.access)), access.location);
    }
    relate(*finding, fmt::format("a host block of {} is allocated here", counted(access.origin.size, "byte")),
           access.origin.allocated_at);
    return finding;
  }

  // Calls and printf have no check, so this takes a fault.
  Finding* explain_kernel_fault(const KernelFault& fault) override {
    for (const LaunchRecord* suspect : fault.suspects) {
      for (const Word& word : suspect->launch.words) {
        if (Finding* finding = is_pageable(word.value.kind) ? blame_argument(*suspect, word) : nullptr) return finding;
      }
    }
    return nullptr;
  }

  Finding* blame_argument(const LaunchRecord& record, const Word& word) {
    const KernelId kernel = record.launch.kernel;
    const std::string function = run_.program.function_at(word.value.address);
    const Type* pointee = element_type(argument_at(run_, kernel, word.offset).type);
    const bool is_printed =
        pointee != nullptr && pointee->size == 1 && !run_.kernels.summary(kernel).printf_calls.empty();
    if (function.empty() && !is_printed) return nullptr;
    const std::string what = function.empty() ? fmt::format("a string in {}", memory_phrase(word.value.kind))
                                              : fmt::format("the host's address of function `{}`", function);
    Finding& finding = report(key_of(record.place.stack, kernel), record.place,
                              fmt::format("{} is given {}, and faults", kernel_phrase(run_, kernel), what));
    finding.fix = function.empty() ? "copy the string into memory from cudaMalloc, and pass that"
                                   : "pass a functor or a lambda; or keep the address in a __device__ variable, and "
                                     "fetch it with cudaMemcpyFromSymbol";
    return &finding;
  }

  Finding& describe(const Key& key, const BadAccess& access) {
    const std::string_view memory = memory_phrase(access.origin.kind);
    std::string message = fmt::format("{} follows {}, which points into {}", kernel_phrase(run_, access.kernel),
                                      origin_phrase(run_, access), memory);
    Finding& finding = access.launch != nullptr ? report(key, access.launch->place, std::move(message))
                                                : report(key, access, std::move(message));
    add_note(finding, witness_of(access));
    if (!access.dropped) {
      finding.severity = Severity::Warning;
      add_note(finding, "this device can read pageable memory, but most cannot, and there the kernel faults");
    }
    const std::string name = access.launch != nullptr ? name_of(run_, access.launch->place.call, access.origin) : "";
    finding.crossing = CrossingPicture{false, name, std::string(memory)};
    finding.fix = fix(access, name);
    return finding;
  }

  std::string fix(const BadAccess& access, const std::string& name) {
    if (!access.loaded && access.from_argument()) {
      const Type* pointee = element_type(argument_at(run_, access.kernel, access.argument_offset).type);
      const bool single = pointee != nullptr && access.origin.size < 2 * pointee->size;
      if (single && pointee->kind == Type::Kind::Struct) {
        return fmt::format("pass the `{}` by value, or copy it into memory from cudaMalloc and pass that",
                           pointee->name);
      }
    }
    return fmt::format(
        "copy {} into memory from cudaMalloc and use that address, or allocate it with cudaMallocManaged",
        code(name, "the data"));
  }

  Budget budget_;
};

}  // namespace

RuleDefinition host_pointer_in_kernel() {
  return {"A kernel follows a pointer to pageable host memory", Stage::Misuse, make<HostPointerInKernel>};
}

}  // namespace cuvet::rules
