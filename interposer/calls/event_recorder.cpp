#include "interposer/calls/event_recorder.h"

#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "interposer/calls/allocated.h"
#include "interposer/calls/error_names.h"
#include "interposer/calls/pending_copies.h"
#include "interposer/calls/resolver.h"
#include "interposer/host/objects.h"
#include "interposer/host/python_line.h"
#include "interposer/host/ration.h"
#include "interposer/host/session.h"
#include "interposer/host/snapshots.h"
#include "interposer/host/thread_state.h"
#include "interposer/host/unwinder.h"

namespace cuvet {
namespace {

void resolve_in_place(Pointer& pointer) { pointer = resolve(pointer.address); }

void resolve_in_place(Region& region) {
  if (region.named) resolve_in_place(region.symbol);
  if (!region.opaque && !(region.named && region.pointer.address == 0)) resolve_in_place(region.pointer);
}

// It only saves work, so ids may collide.
std::atomic<bool>& is_library_kernel(KernelId kernel) {
  static std::array<std::atomic<bool>, 1 << 16> flags;
  return flags[kernel % flags.size()];
}

// Each returns whether the program's variables say anything about the call.
struct ResolveAddresses {
  StackId stack;

  bool operator()(Allocate& allocate) const {
    resolve_in_place(allocate.out);
    return true;
  }
  bool operator()(Free& free) const {
    resolve_in_place(free.pointer);
    return free.pointer.address != 0;
  }
  bool operator()(Copy& copy) const {
    resolve_in_place(copy.to);
    resolve_in_place(copy.from);
    return true;
  }
  bool operator()(Memset& fill) const {
    resolve_in_place(fill.to);
    return true;
  }
  bool operator()(Launch& launch) const {
    // Libraries pass large structs whose padding is full of stale host addresses, and those are slow to look up.
    static constinit Ration ration;
    const bool is_routine = is_library_kernel(launch.kernel) && !ration.take(stack, launch.kernel);
    launch.words = is_routine ? cuda_words_in(launch.arguments) : words_in(launch.arguments);
    return true;
  }
  bool operator()(const auto& /*operation*/) const { return false; }
};

void read_host_words(Operation& operation) {
  if (auto* copy = std::get_if<Copy>(&operation)) {
    copy->words = words_at(copy->from.pointer, std::max(copy->extent.width, sizeof(Address)));
    copy->word_at_destination = word_at(copy->to.pointer);
  } else if (auto* fill = std::get_if<Memset>(&operation)) {
    fill->word_at_destination = word_at(fill->to.pointer);
  }
}

Pointer record_allocation(const Allocate& allocate, const CallEntered& call) {
  if (!is_in_place(allocate) && allocate.out.address == 0) return {};
  const auto [base, bytes] = allocated_by(allocate);
  if (base == 0) return {.kind = MemoryKind::Null};
  return cuda_allocations().add(
      {base, bytes, allocate.kind, allocate.family, call.stack, this_thread.context, call.captured});
}

void record_success(const CallEntered& call, CallReturned& returned) {
  if (const auto* allocate = std::get_if<Allocate>(&call.operation)) {
    returned.allocated = record_allocation(*allocate, call);
  } else if (const auto* free = std::get_if<Free>(&call.operation); free != nullptr && !call.captured) {
    if (free->family == Family::Mapped) {
      cuda_allocations().unmap(free->pointer.address, free->bytes);
    } else {
      cuda_allocations().free(free->pointer.address, free->pointer.allocation);
    }
  } else if (const auto* copy = std::get_if<Copy>(&call.operation)) {
    // A copy to pageable memory has finished on return, whatever its name.
    const bool finished = !call.captured && (!call.asynchronous || is_pageable(copy->to.pointer.kind));
    if (finished) returned.words = words_at(copy->to.pointer, copy->extent.width);
  } else if (std::holds_alternative<Reset>(call.operation)) {
    cuda_allocations().free_context(this_thread.context);
  }
}

std::string error_name(std::string_view api, int result) {
  const char* name = api.starts_with("cuda") ? runtime_error_name(result) : driver_error_name(result);
  return name != nullptr ? name : "error " + std::to_string(result);
}

}  // namespace

std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * std::uint64_t{1'000'000'000} + now.tv_nsec;
}

EventRecorder::EventRecorder() {
  connect_session();
  if (!session_connected()) return;
  announce_objects();
  // The fault handler must not be the first to ask for these.
  immortal<PendingCopies>();
  cuda_allocations();
  is_python_process();
}

const Policy& EventRecorder::policy() const { return session_policy(); }

bool EventRecorder::always_publishes(const Operation& operation) const {
  return (!std::holds_alternative<Other>(operation) && !std::holds_alternative<ReadLastError>(operation)) ||
         policy().publish_every_call;
}

void EventRecorder::enter(OpenCall& call, std::string_view api, CallRecord record, const void* return_address) {
  const InsideCuvet inside;
  const auto address = reinterpret_cast<Address>(return_address);
  const bool needs_stack = session_connected() && always_publishes(record.operation);
  enter(call, api, std::move(record), needs_stack ? capture_stack_of_call(address) : CallSite{0, address});
}

void EventRecorder::enter(OpenCall& call, std::string_view api, CallRecord&& record, CallSite site) {
  const InsideCuvet inside;
  CallEntered& entered = call.entered;
  entered.id = 0;
  entered.api = api;
  entered.stack = site.id;
  entered.stream = record.stream;
  entered.asynchronous = record.asynchronous;
  entered.captured = record.captured;
  entered.operation = std::move(record.operation);
  call.return_address = site.return_address;
  call.published = false;
  call.outer = std::exchange(this_thread.call, &call);
  // Once memory is shared, another process may write it unseen.
  if (always_publishes(entered.operation) || api.ends_with("IpcGetMemHandle")) publish_entry(call);
}

void EventRecorder::publish_entry(OpenCall& call) {
  if (call.published || !session_connected()) return;
  call.published = true;
  CallEntered& entered = call.entered;
  if (this_thread.id == 0) this_thread.id = gettid();
  if (entered.stack == 0) entered.stack = capture_stack_of_call(call.return_address).id;
  entered.id = next_call_id();
  entered.thread = this_thread.id;
  announced(entered.stack);

  const bool has_variables = std::visit(ResolveAddresses{entered.stack}, entered.operation);
  const auto* launch = std::get_if<Launch>(&entered.operation);
  if (has_variables && (launch == nullptr || !is_library_kernel(launch->kernel))) {
    entered.stack = with_python_line(entered.stack, launch != nullptr ? launch->kernel : 0);
  }
  // Before the host's memory is read, as some of it may be protected.
  if (!std::holds_alternative<Other>(entered.operation) && !std::holds_alternative<ReadLastError>(entered.operation)) {
    immortal<PendingCopies>().before_call(entered);
  }
  read_host_words(entered.operation);
  if (has_variables && deserves_snapshot(entered.stack)) {
    publish_event(make_snapshot(entered.id, entered.stack, frames_from(call.return_address, kSnapshotFrames)));
  }
  entered.time_ns = monotonic_ns();
  publish_event(entered);
}

// Only the timeline has a use for it, and the clock is not free.
bool EventRecorder::needs_duration(const CallEntered& call) {
  const bool is_transfer =
      std::holds_alternative<Copy>(call.operation) || std::holds_alternative<Memset>(call.operation);
  return is_transfer && !call.captured && take_turn(timed_transfers_, kTracedKernels);
}

void EventRecorder::leave(OpenCall& call, int result) {
  const InsideCuvet inside;
  if (result != 0) session_connected() ? publish_entry(call) : report_failure_without_ring(call.entered.api);
  if (call.published && session_connected()) {
    const CallEntered& entered = call.entered;
    const bool timed = result == 0 && needs_duration(entered);
    CallReturned returned{.id = entered.id, .result = result, .time_ns = timed ? monotonic_ns() : entered.time_ns};
    if (result != 0) {
      returned.error = error_name(entered.api, result);
    } else {
      record_success(entered, returned);
      if (policy().check_ordering) immortal<PendingCopies>().after_success(entered);
    }
    publish_event(returned);
  }
  this_thread.call = call.outer;
}

ModuleId EventRecorder::add_module(ModuleSeen module) {
  module.id = ++last_module_;
  publish_event(module);
  return module.id;
}

KernelId EventRecorder::add_kernel(KernelSeen kernel) {
  if (kernel.id == 0) kernel.id = ++last_kernel_;
  is_library_kernel(kernel.id) = kernel.status == KernelStatus::Library && !kernel.from_script;
  publish_event(kernel);
  return kernel.id;
}

AllocationId EventRecorder::add_symbol(std::string_view name, Address address, std::uint64_t size, bool managed) {
  const InsideCuvet inside;
  const std::optional<Pointer> known = cuda_allocations().find(address);
  if (known && !known->freed && known->base == address && known->size == size) return known->allocation;
  const MemoryKind kind = managed ? MemoryKind::Managed : MemoryKind::Symbol;
  const Pointer memory = cuda_allocations().add({address, size, kind, Family::Module, 0, this_thread.context});
  publish_event(SymbolSeen{memory, std::string(name)});
  return memory.allocation;
}

void EventRecorder::add_device_heap(Address address, std::uint64_t size) {
  cuda_allocations().add({address, size, MemoryKind::DeviceHeap, Family::Module});
}

Pointer EventRecorder::resolve(Address address) {
  const InsideCuvet inside;
  return session_connected() ? cuvet::resolve(address) : Pointer{.address = address};
}

bool EventRecorder::is_library(Address address) {
  announce_objects();
  const std::optional<HostObject> object = object_at(address);
  return object && object->library;
}

void EventRecorder::publish(const Event& event) { publish_event(event); }

Recorder* cuvet_recorder() { return &immortal<EventRecorder>(); }

}  // namespace cuvet
