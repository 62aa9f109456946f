#include "interposer/cpu/device/device.h"

#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "interposer/calls/error_names.h"
#include "interposer/calls/recorder.h"
#include "interposer/cpu/device/properties.h"
#include "ptx/demangle.h"

namespace cuvet::cpu {
namespace {

// Work that the program never waited for is still checked, but a kernel that runs for ever must not keep it alive.
constexpr std::chrono::seconds kPatienceAtExit{10};

std::atomic<Device*> started = nullptr;

std::uint64_t now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

cudaError_t error_of(const LaunchResult& result, const Kernel& kernel) {
  switch (result.outcome) {
    case Outcome::Success:
    case Outcome::Cancelled:
      return cudaSuccess;
    case Outcome::IllegalAddress:
    case Outcome::StackOverflow:
      return cudaErrorIllegalAddress;
    case Outcome::MisalignedAddress:
      return cudaErrorMisalignedAddress;
    case Outcome::InvalidSpace:
      return cudaErrorInvalidAddressSpace;
    case Outcome::InvalidFunction:
      return cudaErrorInvalidPc;
    case Outcome::Assert:
      return cudaErrorAssert;
    case Outcome::Trap:
      return cudaErrorLaunchFailure;
    case Outcome::Deadlock:
      refuse("the kernel " + ptx::demangle(kernel.name) + " to its end, because its threads wait for each other",
             "make every thread of a block reach the same barriers");
    case Outcome::Unsupported:
      break;
  }
  std::string what = result.message;
  if (what.ends_with(kernel.name)) {
    what.replace(what.size() - kernel.name.size(), kernel.name.size(), "the kernel " + ptx::demangle(kernel.name));
  }
  refuse(what);
}

}  // namespace

void Device::start() { [[maybe_unused]] static const Device* const device = new Device; }

Device& Device::instance() {
  start();
  require(existing() != nullptr, cudaErrorInitializationError);
  return *existing();
}

Device* Device::existing() { return started; }

Device::Device()
    : streams([this](Work work, CallId call, StreamId stream) { return make_task(std::move(work), call, stream); }) {
  cuvet_recorder()->publish(DeviceSeen{kDeviceName, kLimits});
  set_defaults();
  started = this;
  pthread_atfork(nullptr, nullptr, [] { started = nullptr; });
  std::atexit([] {
    if (Device* device = existing()) device->finish_at_exit();
  });
}

void Device::set_defaults() {
  limits_[cudaLimitStackSize] = 1024;
  limits_[cudaLimitPrintfFifoSize] = 8650752;
  limits_[cudaLimitDevRuntimePendingLaunchCount] = 2048;
  limits_[cudaLimitMaxL2FetchGranularity] = 64;
  limits_[cudaLimitPersistingL2CacheSize] = 9830400;
  flags = 0;
  current_pool = default_pool = pools.add(std::make_shared<Pool>());
  fault_ = sticky_error_ = cudaSuccess;
}

Address Device::allocate(const Allocation& request) {
  try {
    return memory.allocate(request).address;
  } catch (const Failure&) {
    streams.finish_deferred_tasks();
    return memory.allocate(request).address;
  }
}

std::size_t Device::limit(cudaLimit which) const {
  require(which < limits_.size() && which != cudaLimitDevRuntimeSyncDepth, cudaErrorUnsupportedLimit);
  return which == cudaLimitMallocHeapSize ? heap.capacity() : limits_[which].load();
}

void Device::set_limit(cudaLimit which, std::size_t value) {
  constexpr std::size_t kLargestStack = 512 << 10;
  require(which < limits_.size(), cudaErrorUnsupportedLimit);
  require(which != cudaLimitStackSize || value < kLargestStack);
  if (which == cudaLimitMallocHeapSize) heap.set_capacity(value);
  limits_[which] = value;
}

void Device::wait(const std::vector<Marker>& markers) {
  for (const Marker& marker : markers) marker.wait();
  query({});
}

void Device::query(const std::vector<Marker>& markers) {
  const bool finished = std::all_of(markers.begin(), markers.end(), [](const Marker& m) { return m.reached(); });
  collect();
  if (const cudaError_t fault = fault_; fault != cudaSuccess) fail(sticky_error_ = fault);
  require(finished, cudaErrorNotReady);
}

void Device::reset() {
  for (const Marker& marker : streams.all_pending()) marker.wait();
  collect();
  publish_unseen_fault();
  streams.destroy_all();
  events.clear();
  graphs.clear();
  executable_graphs.clear();
  pools.clear();
  images.clear();
  heap.reset();
  memory.reset();
  modules.reset();
  set_defaults();
}

void Device::finish_at_exit() {
  if (Queue::is_running_task()) return;
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  const std::vector<Marker> pending = streams.all_pending();
  if (!std::all_of(pending.begin(), pending.end(), [&](const Marker& m) { return m.wait_until(deadline); })) {
    cuvet_recorder()->publish(
        Gap{"the program ended while the device was still at work; call cudaDeviceSynchronize first"});
  }
  collect();
  publish_unseen_fault();
}

// No call has failed with it, so nothing else says that the rest of the queued work never ran.
void Device::publish_unseen_fault() const {
  if (fault_ == sticky_error_) return;
  cuvet_recorder()->publish(Gap{std::string("a kernel stopped early with ") + runtime_error_name(fault_) +
                                ", and the program never waited for it; check cudaDeviceSynchronize after it"});
}

void Device::collect() {
  memory.checks().drain();
  deliver_output();
}

std::function<void()> Device::make_task(Work work, CallId call, StreamId stream) {
  if (auto* kernel = std::get_if<KernelWork>(&work)) prepare_checks(*kernel);
  return [this, work = std::move(work), call, stream] { perform(work, call, stream); };
}

// Bounds are those at the time of the launch: by the time it runs, the host may have queued the memory's free.
void Device::prepare_checks(KernelWork& work) {
  const LoadedKernel& kernel = *work.kernel;
  memory.checks().prepare_launch(kernel.id);
  if (kernel.limits.empty()) return;
  std::array<ptx::protocol::Bounds, ptx::kMaxLimits> bounds;
  memory.checks().work_out_limits(kernel.limits, work.arguments, bounds.data());
  work.arguments.resize(kernel.code->parameter_bytes);
  std::memcpy(&work.arguments[kernel.code->parameters.back().offset], bounds.data(),
              kernel.limits.size() * sizeof bounds[0]);
}

// After a fault, the device runs nothing more.
void Device::perform(const Work& work, CallId call, StreamId stream) {
  if (const auto* host = std::get_if<HostWork>(&work)) {
    deliver_output();
    host->function(fault_);
  }
  if (fault_ != cudaSuccess) return;
  if (const auto* kernel = std::get_if<KernelWork>(&work)) run_kernel(*kernel, call, stream);
  if (const auto* copy = std::get_if<CopyWork>(&work)) copy->run();
  if (const auto* fill = std::get_if<FillWork>(&work)) fill->run();
  if (const auto* allocation = std::get_if<AllocationWork>(&work)) {
    if (const auto word = memory.checks().fill_word(allocation->size)) {
      memory.arenas().fill(allocation->address, *word, round_up(allocation->size, sizeof *word) / sizeof *word);
    }
  }
}

void Device::run_kernel(const KernelWork& work, CallId call, StreamId stream) {
  const Address workspace = work.cooperative ? memory.arenas().take(Zone::OwnDevice, kGridWorkspaceBytes) : 0;
  const std::uint64_t start = now_ns();
  const LaunchResult result = executor_.run({.kernel = work.kernel->code,
                                             .grid = work.grid,
                                             .block = work.block,
                                             .dynamic_shared_bytes = work.dynamic_shared,
                                             .arguments = std::as_bytes(std::span(work.arguments)),
                                             .grid_workspace = workspace,
                                             .stack_bytes = limits_[cudaLimitStackSize]});
  if (work.cooperative) memory.arenas().give_back(workspace);
  warp_instructions_ += result.warp_instructions;
  const cudaError_t error = error_of(result, *work.kernel->code);
  cuvet_recorder()->publish(KernelRan{call, work.kernel->id, stream, start, now_ns(), error != cudaSuccess});
  cudaError_t none = cudaSuccess;
  if (error != cudaSuccess && fault_.compare_exchange_strong(none, error)) executor_.cancel();
}

DeviceAddress Device::allocate_variable(std::string_view name, VariableSpace space, std::size_t size,
                                        std::size_t alignment) {
  return modules.allocate_variable(name, space, size, alignment);
}

// A GPU holds a kernel's output back until the host waits, and programs' output depends on that order.
void Device::print(std::string_view text) {
  std::unique_lock lock(output_mutex_);
  output_ += text;
  const bool full = output_.size() > limits_[cudaLimitPrintfFifoSize];
  lock.unlock();
  if (full) deliver_output();
}

void Device::print_error(std::string_view text) {
  const std::lock_guard lock(output_mutex_);
  error_output_ += text;
}

void Device::deliver_output() {
  const std::lock_guard lock(output_mutex_);
  const auto deliver = [](std::string& text, std::FILE* file) {
    if (text.empty()) return;
    std::fwrite(text.data(), 1, text.size(), file);
    std::fflush(file);
    text.clear();
  };
  deliver(output_, stdout);
  deliver(error_output_, stderr);
}

const Texture* Device::texture(std::uint64_t handle) {
  const ImageObject* object = images.find(handle);
  return object != nullptr ? std::get_if<Texture>(&object->view) : nullptr;
}

const Surface* Device::surface(std::uint64_t handle) {
  const ImageObject* object = images.find(handle);
  return object != nullptr ? std::get_if<Surface>(&object->view) : nullptr;
}

}  // namespace cuvet::cpu

// For benchmarks, which find it with dlsym.
extern "C" [[gnu::visibility("default")]] std::uint64_t cuvet_cpu_warp_instructions() {
  const cuvet::cpu::Device* device = cuvet::cpu::Device::existing();
  return device != nullptr ? device->warp_instructions() : 0;
}
