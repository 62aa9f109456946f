#include "src/run/tally.h"

#include <algorithm>

namespace cuvet {
namespace {

// Whether the host may learn through this call that some work on the device has ended.
bool may_wait(const CallEntered& call) {
  const Operation& operation = call.operation;
  if (std::holds_alternative<Copy>(operation)) return !call.asynchronous;
  return std::holds_alternative<Wait>(operation) || std::holds_alternative<Free>(operation) ||
         std::holds_alternative<Reset>(operation) || std::holds_alternative<StreamSignalsHost>(operation);
}

}  // namespace

void add_gap(RunResult& result, const Gap& gap) {
  const auto same = [&](const Gap& known) { return known.what == gap.what; };
  if (std::none_of(result.gaps.begin(), result.gaps.end(), same)) result.gaps.push_back(gap);
}

void Tally::observe(const Event& event) {
  if (const auto* call = std::get_if<CallEntered>(&event)) {
    entered(*call);
  } else if (const auto* outcome = std::get_if<CallReturned>(&event)) {
    returned(*outcome);
  } else if (const auto* run = std::get_if<KernelRan>(&event)) {
    ran(*run);
  } else if (const auto* seen = std::get_if<KernelSeen>(&event)) {
    LaunchedKernel& launched = kernels_[seen->id].launched;
    launched = {seen->name, seen->status, seen->reason, seen->remedy, launched.launches};
  } else if (const auto* violation = std::get_if<Violation>(&event)) {
    if (violation->dropped) result_.dropped_accesses += violation->count;
  } else if (const auto* device = std::get_if<DeviceSeen>(&event)) {
    // It stands for the calls that only ask, which are not published.
    ++result_.cuda_calls;
    if (result_.device_name.empty()) result_.device_name = device->name;
  } else if (const auto* gap = std::get_if<Gap>(&event)) {
    add_gap(result_, *gap);
  } else if (const auto* started = std::get_if<ProcessStarted>(&event)) {
    on_cpu_device_ = started->device == DeviceKind::Cpu;
  } else if (std::holds_alternative<ReachedExit>(event)) {
    reached_exit_ = true;
  }
}

void Tally::entered(const CallEntered& call) {
  ++result_.cuda_calls;
  if (may_wait(call)) last_possible_wait_ = call.id;
  Call open{.id = call.id, .stream = call.stream, .start_ns = call.time_ns};
  const auto bytes_of = [](const Extent& extent) { return extent.width * extent.rows * extent.slices; };
  const auto* launch = std::get_if<Launch>(&call.operation);
  if (call.captured && launch == nullptr) return;
  if (launch != nullptr || std::holds_alternative<GraphLaunch>(call.operation)) {
    open.kernel = launch != nullptr ? launch->kernel : 0;
  } else if (const auto* wait = std::get_if<Wait>(&call.operation);
             wait != nullptr && wait->scope != Wait::For::Event) {
    open.kind = Call::Kind::Wait;
    open.waits = true;
    if (wait->scope == Wait::For::Device) open.stream = 0;
  } else if (const auto* copy = std::get_if<Copy>(&call.operation)) {
    open.kind = Call::Kind::Copy;
    open.waits = !call.asynchronous && !is_device_only(copy->to.pointer.kind);
    open.bytes = bytes_of(copy->extent);
  } else if (const auto* fill = std::get_if<Memset>(&call.operation)) {
    open.kind = Call::Kind::Memset;
    open.bytes = bytes_of(fill->extent);
  } else {
    return;
  }
  if (open.bytes != 0 && result_.timeline.size() < kTracedKernels) open.api = call.api;
  open_calls_.push_back(std::move(open));
}

void Tally::returned(const CallReturned& outcome) {
  const auto found =
      std::find_if(open_calls_.begin(), open_calls_.end(), [&](const Call& c) { return c.id == outcome.id; });
  if (found == open_calls_.end()) return;
  const Call call = std::move(*found);
  open_calls_.erase(found);
  if (outcome.result != 0) return;

  if (call.kind == Call::Kind::Launch && call.kernel != 0) {
    Kernel& kernel = kernels_[call.kernel];
    ++kernel.launched.launches;
    kernel.last_launch = call.id;
    kernel.last_stream = call.stream;
  }
  if (call.kind != Call::Kind::Wait) ++operations_;
  if (call.waits) (call.stream == 0 ? device_idle_since_ : stream_idle_since_[call.stream]) = call.id;
  if (call.bytes == 0) return;
  const auto kind = call.kind == Call::Kind::Copy ? TimelineEntry::Kind::Copy : TimelineEntry::Kind::Memset;
  if (TimelineEntry* entry = add_to_timeline(kind, call.stream, call.start_ns, outcome.time_ns)) {
    entry->name = call.api;
    entry->bytes = call.bytes;
  }
}

void Tally::ran(const KernelRan& run) {
  const auto kernel = kernels_.find(run.kernel);
  if (kernel == kernels_.end() || run.end_ns == 0) return;
  kernel->second.last_finished = std::max(kernel->second.last_finished, run.call);
  if (TimelineEntry* entry = add_to_timeline(TimelineEntry::Kind::Kernel, run.stream, run.start_ns, run.end_ns)) {
    entry->name = kernel_info_.name(run.kernel);
  }
}

TimelineEntry* Tally::add_to_timeline(TimelineEntry::Kind kind, StreamId stream, std::uint64_t start_ns,
                                      std::uint64_t end_ns) {
  if (result_.timeline.size() == kTracedKernels) return nullptr;
  ++on_timeline_;
  const std::uint32_t number = stream_numbers_.emplace(stream, stream_numbers_.size()).first->second;
  return &result_.timeline.emplace_back(TimelineEntry{kind, "", process_, number, start_ns, end_ns});
}

bool Tally::may_be_running(const Kernel& kernel) {
  return kernel.last_launch >
         std::max({kernel.last_finished, device_idle_since_, stream_idle_since_[kernel.last_stream]});
}

// In exit(), the interposer waits for kernels. Only the CPU device tells of each one's end at once, so on a GPU any
// later wait gets the benefit of the doubt.
bool Tally::was_abandoned(const Kernel& kernel) {
  if (reached_exit_ || !may_be_running(kernel)) return false;
  return on_cpu_device_ ||
         (kernel.launched.status == KernelStatus::Checked && kernel.last_launch > last_possible_wait_);
}

std::vector<std::string> Tally::running_kernels() {
  std::vector<std::string> names;
  for (const auto& [id, kernel] : kernels_) {
    if (may_be_running(kernel)) names.push_back(kernel_info_.name(id));
  }
  std::sort(names.begin(), names.end());
  return names;
}

void Tally::finish() {
  if (result_.timeline.size() == kTracedKernels && operations_ > on_timeline_)
    result_.timeline_omitted += operations_ - on_timeline_;
  for (const auto& [id, kernel] : kernels_) {
    if (kernel.launched.launches == 0) continue;
    result_.kernels.push_back(kernel.launched);
    result_.kernels.back().name = kernel_info_.name(id);
    if (was_abandoned(kernel)) result_.abandoned_kernels.insert(kernel_info_.name(id));
  }
}

}  // namespace cuvet
