#include "interposer/gpu/checked_context.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <shared_mutex>

#include "interposer/gpu/driver.h"
#include "interposer/host/thread_state.h"

namespace cuvet::gpu {
namespace {

struct Contexts {
  std::shared_mutex mutex;
  std::vector<std::shared_ptr<CheckedContext>> all;
};

Contexts& contexts() { return immortal<Contexts>(); }

CUresult query(CUevent event) {
  const BesideCaptures beside;
  return CUVET_DRIVER(cuEventQuery)(event);
}

checks::DeviceTraits current_traits() {
  int reads_pageable_memory = 0;
  CUVET_DRIVER(cuDeviceGetAttribute)
  (&reads_pageable_memory, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, current_device());
  return {.reads_pageable_memory = reads_pageable_memory != 0};
}

}  // namespace

// Makes the context current for a while.
class CheckedContext::Entered {
 public:
  explicit Entered(CUcontext handle) {
    CUcontext current = nullptr;
    CUVET_DRIVER(cuCtxGetCurrent)(&current);
    pushed_ = current != handle && CUVET_DRIVER(cuCtxPushCurrent)(handle) == CUDA_SUCCESS;
  }
  Entered(const Entered&) = delete;
  ~Entered() {
    if (pushed_) CUVET_DRIVER(cuCtxPopCurrent)(nullptr);
  }

 private:
  bool pushed_ = false;
};

CheckedContext::CheckedContext(CUcontext handle, std::uint64_t id)
    : handle_(handle), id_(id), checks_(*cuvet_recorder(), *this, current_traits()) {}

std::shared_ptr<CheckedContext> CheckedContext::current() {
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  if (CUVET_DRIVER(cuCtxGetCurrent)(&handle) != CUDA_SUCCESS || handle == nullptr ||
      CUVET_DRIVER(cuCtxGetId)(handle, &id) != CUDA_SUCCESS) {
    return nullptr;
  }
  std::vector<std::shared_ptr<CheckedContext>>& all = contexts().all;
  const auto find = [&] {
    const auto found = std::find_if(all.begin(), all.end(), [&](const auto& each) { return each->id_ == id; });
    return found != all.end() ? *found : nullptr;
  };
  {
    const std::shared_lock lock(contexts().mutex);
    if (auto found = find()) return found;
  }
  const std::unique_lock lock(contexts().mutex);
  if (auto found = find()) return found;
  // The last release of a primary context destroys it, and the next has the same handle.
  std::erase_if(all, [&](const auto& each) { return each->handle_ == handle; });
  return all.emplace_back(std::make_shared<CheckedContext>(handle, id));
}

std::pair<std::shared_ptr<CheckedContext>, checks::DeviceChecks::Block> CheckedContext::owner_of(Address address) {
  const std::shared_lock lock(contexts().mutex);
  for (const auto& context : contexts().all) {
    if (const auto block = context->checks_.block_at(address); block.base != 0) return {context, block};
  }
  return {};
}

checks::DeviceChecks::Block CheckedContext::block_at(Address address) {
  // A thread keeps copying to and from one block, and then needs no lock.
  static constinit thread_local checks::DeviceChecks::Block last;
  static constinit thread_local std::uint64_t last_changes = 0;
  const std::uint64_t changes = checks::Ranges::changes_anywhere();
  if (changes == last_changes && address - last.base < last.size) return last;
  const checks::DeviceChecks::Block found = owner_of(address).second;
  if (found.base != 0) {
    last = found;
    last_changes = changes;
  }
  return found;
}

void CheckedContext::for_each(const std::function<void(CheckedContext&)>& visit) {
  const std::shared_lock lock(contexts().mutex);
  for (const auto& context : contexts().all) visit(*context);
}

void CheckedContext::close(CUcontext handle) {
  for_each([&](CheckedContext& context) {
    if (context.handle_ != handle) return;
    // A running kernel may yet have a question.
    const Entered entered(handle);
    CUVET_DRIVER(cuCtxSynchronize)();
    context.checks_.drain();
  });
  const std::unique_lock lock(contexts().mutex);
  std::erase_if(contexts().all, [&](const auto& each) { return each->handle_ == handle; });
}

CUresult CheckedContext::refusal_to_allocate() {
  // It applies the same rule, and has no other effect.
  return any_capture_began() && CUVET_DRIVER(cuStreamQuery)(stream()) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
             ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
             : CUDA_SUCCESS;
}

CUresult CheckedContext::wait_as_free_does() {
  const Entered entered(handle_);
  // During a capture the two calls differ, in ways that depend on its mode.
  const Address stand_in = any_capture_began() ? allocate(1) : 0;
  return stand_in != 0 ? CUVET_DRIVER(cuMemFree)(stand_in) : CUVET_DRIVER(cuCtxSynchronize)();
}

std::optional<CUresult> CheckedContext::await_work(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  unsigned long long id = 0;
  CUresult result = CUVET_DRIVER(cuCtxGetId)(handle_, &id);
  if (result != CUDA_SUCCESS) return result;
  // The last release of a primary context destroys it unseen. Drivers before 12.5 cannot be polled.
  if (id != id_ || CUVET_DRIVER(cuCtxRecordEvent) == nullptr) return std::nullopt;
  const Entered entered(handle_);
  CUevent idle = nullptr;
  {
    const std::shared_lock no_capture = exclude_captures();
    if (!no_capture) return std::nullopt;
    result = CUVET_DRIVER(cuEventCreate)(&idle, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS) result = CUVET_DRIVER(cuCtxRecordEvent)(handle_, idle);
  }
  if (result != CUDA_SUCCESS) return result;
  while ((result = query(idle)) == CUDA_ERROR_NOT_READY && std::chrono::steady_clock::now() < deadline) usleep(100);
  CUVET_DRIVER(cuEventDestroy)(idle);
  return result;
}

std::optional<bool> CheckedContext::is_idle_within(std::chrono::seconds patience) {
  // Even an idle device takes a moment to reach an event.
  const std::optional<CUresult> result = await_work(patience + std::chrono::milliseconds(1));
  return result ? std::optional(*result != CUDA_ERROR_NOT_READY) : std::nullopt;
}

void CheckedContext::deepen_stack() {
  constexpr std::size_t kFactor = 3;
  std::size_t bytes = 0;
  if (stack_factor_ == 1 && CUVET_DRIVER(cuCtxGetLimit)(&bytes, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS &&
      CUVET_DRIVER(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, bytes * kFactor) == CUDA_SUCCESS) {
    stack_factor_ = kFactor;
  }
}

void CheckedContext::forget_after(CUstream stream, std::uint64_t retired) {
  const std::lock_guard lock(retired_mutex_);
  CUevent event = nullptr;
  if (!spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
  } else if (CUVET_DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
    return;
  }
  if (CUVET_DRIVER(cuEventRecord)(event, stream) != CUDA_SUCCESS) return spare_events_.push_back(event);
  retired_.emplace_back(event, retired);
  any_retired_ = true;
}

void CheckedContext::forget_reached() {
  if (!any_retired_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(retired_mutex_);
  for (; !retired_.empty() && query(retired_.front().first) == CUDA_SUCCESS; retired_.pop_front()) {
    checks_.forget(retired_.front().second);
    spare_events_.push_back(retired_.front().first);
  }
  any_retired_ = !retired_.empty();
}

// Its priority lets a fill go before the waiting blocks of the program's kernels.
CUstream CheckedContext::stream() {
  std::call_once(stream_made_, [&] {
    const BesideCaptures beside;
    CUVET_DRIVER(cuStreamCreateWithPriority)(&stream_, CU_STREAM_NON_BLOCKING, INT_MIN);
  });
  return stream_;
}

Address CheckedContext::allocate(std::uint64_t bytes) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  CUdeviceptr address = 0;
  return CUVET_DRIVER(cuMemAlloc)(&address, bytes) == CUDA_SUCCESS ? address : 0;
}

void CheckedContext::release(Address address) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  CUVET_DRIVER(cuMemFree)(address);
}

// Not the driver's own host memory, which would vanish under the watcher's thread along with the context.
void* CheckedContext::allocate_mapped(std::uint64_t bytes) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CUdeviceptr on_device = 0;
  const bool is_mapped = memory != MAP_FAILED &&
                         CUVET_DRIVER(cuMemHostRegister)(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP) == CUDA_SUCCESS &&
                         CUVET_DRIVER(cuMemHostGetDevicePointer)(&on_device, memory, 0) == CUDA_SUCCESS;
  return is_mapped && on_device == reinterpret_cast<Address>(memory) ? memory : nullptr;
}

void CheckedContext::write(Address to, std::span<const std::byte> bytes) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  CUVET_DRIVER(cuMemcpyHtoDAsync)(to, bytes.data(), bytes.size(), stream());
}

void CheckedContext::fill(Address to, std::uint32_t word, std::uint64_t words) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  CUVET_DRIVER(cuMemsetD32Async)(to, word, words, stream());
}

void CheckedContext::finish() {
  const Entered entered(handle_);
  const BesideCaptures beside;
  CUVET_DRIVER(cuStreamSynchronize)(stream());
}

bool CheckedContext::read(Address from, std::span<std::byte> bytes) {
  const Entered entered(handle_);
  const BesideCaptures beside;
  return CUVET_DRIVER(cuMemcpyDtoHAsync)(bytes.data(), from, bytes.size(), stream()) == CUDA_SUCCESS &&
         CUVET_DRIVER(cuStreamSynchronize)(stream()) == CUDA_SUCCESS;
}

}  // namespace cuvet::gpu
