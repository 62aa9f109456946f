#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class MissingSync : public Rule {
  using Rule::Rule;

  Finding* explain_early_access(const EarlyAccess& access) override {
    if (run_.program.made_by_library(access.copy_stack)) return nullptr;
    const Key key = key_of(access.copy_stack);
    if (Finding* known = repeat(key)) return known;
    const Allocation* allocation = run_.allocations.find(access.address);
    const std::string name = allocation != nullptr ? name_of(run_, *allocation) : std::string();
    Finding& finding =
        report(key, now(access.stack),
               fmt::format("the host {} {} before an asynchronous copy is known to have finished with it",
                           access.write ? "writes to" : "reads", code(name, "pinned memory")));
    add_note(finding, "no wait, query or callback lies between the two, so the result depends on timing");
    rules::relate(finding, "the copy is queued here", locate(access.copy_stack));
    finding.fix = "call cudaStreamSynchronize on the copy's stream first, or wait for an event recorded after the copy";
    return &finding;
  }

  // cudaFree and cudaFreeHost wait for the device. cudaFreeAsync waits for its own stream alone.
  Finding* explain_call(const Call& call) override {
    const auto* free = call.as<Free>();
    if (free == nullptr || !call.asynchronous || call.captured || !call.succeeded()) return nullptr;
    const Allocation* allocation = run_.allocations.find(free->pointer);
    if (allocation == nullptr || !allocation->last_use || allocation->freed) return nullptr;
    if (run_.order.may_precede(allocation->last_stream, allocation->last_use.call, call.stream)) return nullptr;
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding = report(key, call,
                              fmt::format("{} frees {} while another stream may still be using it", call.place.api,
                                          code(name_of(run_, call.place.call, free->pointer), "memory")));
    relate(finding, fmt::format("{} uses it on another stream here", api_of(allocation->last_use)),
           allocation->last_use.stack);
    finding.fix =
        "free it on the stream that used it last, or make this stream wait for that one with cudaStreamWaitEvent";
    return &finding;
  }

  Finding* explain_host_free(const HostFreedCudaMemory& freed) override {
    const Allocation* allocation = run_.allocations.find(freed.pointer);
    if (allocation == nullptr || allocation->family != Family::Registered || !allocation->last_use) return nullptr;
    if (run_.order.may_precede(allocation->last_stream, allocation->last_use.call, kHost)) return nullptr;
    const Key key = key_of(freed.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding =
        report(key, now(freed.stack), "the host frees registered memory that a stream may still be using");
    relate(finding, fmt::format("{} uses it here", api_of(allocation->last_use)), allocation->last_use.stack);
    finding.fix = "wait for the stream, call cudaHostUnregister, and then free the memory";
    return &finding;
  }

  static constexpr StreamId kHost = 0;  // no stream has this id, so it waits for none
};

}  // namespace

RuleDefinition missing_sync() {
  return {"The host uses memory that an unfinished operation reads or writes", Stage::Cause, make<MissingSync>};
}

}  // namespace cuvet::rules
