#include <unordered_set>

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

  // What kernels write cannot be watched, but the machine code after a launch shows whether anything waits before a
  // read.
  void observe(const Call& call) override {
    const auto* launch = call.as<Launch>();
    if (launch == nullptr || !call.succeeded() || call.captured || call.by_library) return;
    const auto is_shared = [](const Word& word) {
      return word.value.kind == MemoryKind::Managed || word.value.kind == MemoryKind::Pinned;
    };
    if (std::none_of(launch->words.begin(), launch->words.end(), is_shared) || launch_sites_.size() >= kMostSites ||
        !launch_sites_.insert(call.place.stack).second)
      return;
    for (const Word& word : launch->words) {
      if (is_shared(word) && look_for_early_read(call, *launch, word)) return;
    }
  }

  bool look_for_early_read(const Call& call, const Launch& launch, const Word& word) {
    const ArgumentUse use = use_of_argument(run_, launch, word.offset);
    if (use.write_end <= use.write_begin) return false;
    const Address start = word.value.address;
    const HostReads reads = run_.program.reads_after(call.place.call, start + use.write_begin, start + use.write_end);
    if (!reads.first_is_early || !surely_writes(launch, word, use.write_begin + reads.first_offset)) return false;
    const Key key = key_of(call.place.stack);
    if (find(key) != nullptr) return true;
    Finding& finding =
        report(key, call.place,
               fmt::format("the host reads {} without waiting for {}, which writes it",
                           code(name_of(run_, call.place.call, word.value), memory_phrase(word.value.kind)),
                           kernel_phrase(run_, launch.kernel)));
    move_to(finding, reads.first, "launched here");
    add_note(finding, "a launch returns at once, so the result depends on timing");
    finding.fix = "call cudaDeviceSynchronize after the launch";
    return true;
  }

  // Between an access's first and last element it may skip some, unless each thread has one and they fill the span.
  bool surely_writes(const Launch& launch, const Word& word, std::int64_t offset) {
    const std::vector<KernelAccess>& accesses = run_.kernels.summary(launch.kernel).accesses;
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      const KernelAccess& access = accesses[i];
      if (access.access == Access::Read || !access.hops.empty() || access.argument_offset != word.offset) continue;
      const Reach reach = run_.kernels.reach(launch, i);
      const std::int64_t begin = reach.begin.value_or(INT64_MAX), end = reach.end.value_or(0), width = access.width;
      if (!reach.executed || offset < begin || offset >= end) continue;
      const auto threads = static_cast<std::int64_t>(volume(launch.grid) * volume(launch.block));
      if (offset < begin + width || offset >= end - width || end - begin == threads * width) return true;
    }
    return false;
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
  static constexpr std::size_t kMostSites = 256;
  std::unordered_set<StackId> launch_sites_;
};

}  // namespace

RuleDefinition missing_sync() {
  return {"The host uses memory that an unfinished operation reads or writes", Stage::Cause, make<MissingSync>};
}

}  // namespace cuvet::rules
