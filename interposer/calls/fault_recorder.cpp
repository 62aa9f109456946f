#include "interposer/calls/fault_recorder.h"

#include <algorithm>
#include <cerrno>

#include "interposer/calls/event_recorder.h"
#include "interposer/calls/pending_copies.h"
#include "interposer/calls/resolver.h"
#include "interposer/host/objects.h"
#include "interposer/host/session.h"
#include "interposer/host/snapshots.h"
#include "interposer/host/thread_state.h"
#include "interposer/host/unwinder.h"

namespace cuvet {
namespace {

Address address_of(const Fault& fault) { return reinterpret_cast<Address>(fault.info->si_addr); }

bool is_write(const Fault& fault) {
  constexpr greg_t kWriteBit = 2;  // of the page fault's error code
  return (fault.context->uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0;
}

bool is_device_frame(const FrameState& frame) {
  const std::optional<HostObject> object = object_at(frame.pc);
  return is_tool_code(frame.pc) || (object && object->cpu_device);
}

StackId stack_of(const std::vector<FrameState>& frames, bool faulted) {
  std::vector<Address> addresses;
  addresses.reserve(frames.size());
  for (const FrameState& frame : frames) addresses.push_back(frame.pc);
  return with_python_line(announced(intern_stack(addresses, faulted)), 0);
}

}  // namespace

bool is_worth_recording(const Fault& fault) {
  if (!fault.program_handles_it || this_thread.call != nullptr || cuda_allocations().find(address_of(fault)))
    return true;
  // The device heap is in no map, and a handler may be there only to print a backtrace.
  constexpr int kUnexplainedFaultsRecorded = 16;
  static std::atomic<int> unexplained;
  return unexplained < kUnexplainedFaultsRecorded && unexplained++ < kUnexplainedFaultsRecorded;
}

bool record_fault(const Fault& fault) {
  announce_objects();
  std::vector<FrameState> frames = frames_of_signal(*fault.context, kDeepestStack);
  const Address address = address_of(fault);

  if (const std::optional<PendingCopies::Hit> hit = immortal<PendingCopies>().release_page(address)) {
    const bool by_program = this_thread.call == nullptr && std::none_of(frames.begin(), frames.end(), is_device_frame);
    if (hit->copy != 0 && by_program) {
      publish_event(EarlyAccess{hit->copy, hit->stack, stack_of(frames, true), resolve(address), is_write(fault)});
    }
    return true;
  }

  // Inside a call, the place that matters is the call's own.
  OpenCall* const call = this_thread.call;
  if (call != nullptr) immortal<EventRecorder>().publish_entry(*call);
  const auto first = call != nullptr ? std::find_if(frames.begin(), frames.end(),
                                                    [&](const FrameState& f) { return f.pc == call->return_address; })
                                     : std::find_if_not(frames.begin(), frames.end(), is_device_frame);
  const bool faulted_in_first = first == frames.begin() || first == frames.end();
  if (!faulted_in_first) frames.erase(frames.begin(), first);

  const HostFault event{.id = immortal<EventRecorder>().next_call_id(),
                        .inside = call != nullptr ? call->entered.id : 0,
                        .stack = stack_of(frames, faulted_in_first),
                        .address = fault.info->si_code == SI_KERNEL ? Pointer{} : resolve(address),
                        .address_known = fault.info->si_code != SI_KERNEL,
                        .write = is_write(fault)};
  frames.resize(std::min(frames.size(), kSnapshotFrames));
  publish_event(make_snapshot(event.id, event.stack, std::move(frames)));
  publish_event(event);
  return false;
}

void record_refused_buffer(std::string_view function, const void* buffer, Access access, const void* return_address) {
  if (!session_connected() || this_thread.inside_cuvet != 0 || this_thread.call != nullptr) return;
  const InsideCuvet inside;
  const std::optional<Pointer> pointer = cuda_allocations().find(reinterpret_cast<Address>(buffer));
  if (!pointer || !is_device_only(pointer->kind)) return;
  auto& recorder = immortal<EventRecorder>();
  OpenCall call;
  recorder.enter(call, function, {}, return_address);
  recorder.publish_entry(call);
  const CallEntered& entered = call.entered;
  publish_event(make_snapshot(entered.id, entered.stack, frames_from(call.return_address, kSnapshotFrames)));
  publish_event(HostFault{entered.id, entered.id, entered.stack, *pointer, true, access == Access::Write});
  recorder.leave(call, 0);
  errno = EFAULT;
}

}  // namespace cuvet
