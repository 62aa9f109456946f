#include "interposer/gpu/checked_memory.h"

#include "interposer/calls/allocated.h"
#include "interposer/gpu/checked_context.h"
#include "interposer/gpu/driver.h"
#include "interposer/gpu/hook_rows.h"
#include "interposer/gpu/open_calls.h"
#include "interposer/host/objects.h"

namespace cuvet::gpu {
namespace {

// No allocation is here, so the driver answers for it as it would for memory that it has freed.
constexpr Address kNowhere = 4096;

// A side of a copy or a memset, and the block of ours that it starts in, if any.
struct Touched {
  Touched(const Region& region, const Extent& extent)
      : start(region.pointer.address), bytes(region.opaque ? 0 : region.span(extent)) {
    if (bytes != 0) block = CheckedContext::block_at(start);
  }

  bool leaves_its_block() const {
    return block.base != 0 &&
           (!block.live || start - block.base > block.size || bytes > block.size - (start - block.base));
  }

  const Address start;
  const std::uint64_t bytes;
  checks::DeviceChecks::Block block;
};

void note_written(const DriverCall& call, const Touched& to, std::uint64_t width, Address from) {
  if (call.record->captured || to.bytes == 0 || to.block.written) return;
  CheckedContext::for_each([&](CheckedContext& context) { context.checks().note_written(to.start, width, from); });
}

// A copy to pageable memory has finished on return, whatever its name.
bool has_arrived_on_host(const DriverCall& call) {
  const auto* resolved = recorded_operation<Copy>();
  if (resolved == nullptr) return false;
  const MemoryKind kind = resolved->to.pointer.kind;
  return is_pageable(kind) || (kind == MemoryKind::Pinned && !call.record->asynchronous);
}

// A library's memory is for its own kernels, which would only be harmed by the pattern. A Python extension's is for the
// script's kernels too.
bool wants_pattern(const DriverCall& call) {
  const std::optional<HostObject> caller = object_at(caller_of(call));
  return !caller || !caller->library || caller->is_python_extension;
}

void track(CheckedContext& context, const DriverCall& call, const Allocate& allocate) {
  const bool is_piece = is_in_place(allocate);
  const auto [address, bytes] = allocated_by(allocate);
  const std::optional<std::uint32_t> word = context.checks().fill_word(bytes);
  const bool is_filled = word && bytes >= sizeof *word && !is_piece && allocate.kind == MemoryKind::Device &&
                         !call.record->captured && wants_pattern(call);
  context.checks().add(address, bytes, is_piece, is_filled);
  // A graph allocates and frees its memory at each launch, where no call shows it.
  if (call.record->captured) return static_cast<void>(context.checks().retire(address));
  if (!is_filled) return;
  if (allocate.family == Family::Pool) {
    CUVET_DRIVER(cuMemsetD32Async)(address, *word, bytes / 4, call.stream);
  } else {
    context.fill(address, *word, bytes / 4);
    context.finish();
  }
}

// `answers` has a place for each of `attributes`.
CUresult query_pointer(DriverCall& call, std::size_t pointer_argument, std::span<const CUpointer_attribute> attributes,
                       void* const* answers) {
  const Address address = call.arguments[pointer_argument];
  const checks::DeviceChecks::Block block = CheckedContext::block_at(address);
  const bool is_inside = block.live && address - block.base < block.size;
  if (block.base != 0 && !is_inside) call.arguments[pointer_argument] = kNowhere;
  const CUresult result = call.forward();
  for (std::size_t i = 0; result == CUDA_SUCCESS && is_inside && i < attributes.size(); ++i) {
    if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE && answers[i] != nullptr) {
      *static_cast<std::size_t*>(answers[i]) = block.size;
    }
  }
  return result;
}

CUresult query_free_memory(const DriverCall& call) {
  const CUresult result = call.forward();
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  auto* free = call.argument<std::size_t*>(0);
  if (result == CUDA_SUCCESS && context != nullptr && free != nullptr) *free += context->checks().reclaimable_bytes();
  return result;
}

CUresult get_or_set_stack(const DriverCall& call, bool is_set) {
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr || call.argument<CUlimit>(is_set ? 0 : 1) != CU_LIMIT_STACK_SIZE) return call.forward();
  const CUresult result = forward_making_room(call);
  if (result != CUDA_SUCCESS) return result;
  if (is_set) {
    context->stack_was_set();
  } else {
    *call.argument<std::size_t*>(0) /= context->stack_factor();
  }
  return result;
}

}  // namespace

CUresult forward_making_room(const DriverCall& call) {
  const CUresult result = call.forward();
  if (result != CUDA_ERROR_OUT_OF_MEMORY) return result;
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  return context != nullptr && context->checks().make_room() ? call.forward() : result;
}

CUresult run_allocate(DriverCall& call, const Allocate& allocate) {
  const std::shared_ptr<CheckedContext> context = CheckedContext::current();
  if (context == nullptr || context->has_faulted()) return call.forward();
  if (call.hook.name == "cuMemAlloc" && allocate.out.address != 0) {
    if (const CUresult refusal = context->refusal_to_allocate(); refusal != CUDA_SUCCESS) return refusal;
    if (const Address block = context->checks().allocate(allocate.bytes, wants_pattern(call))) {
      *call.argument<Address*>(0) = block;
      return CUDA_SUCCESS;
    }
  }
  const CUresult result = forward_making_room(call);
  if (result == CUDA_SUCCESS) track(*context, call, allocate);
  return result;
}

CUresult run_free(DriverCall& call, const Free& free) {
  const Address address = free.pointer.address;
  const auto [owner, block] = CheckedContext::owner_of(address);
  const bool is_block = owner != nullptr && block.base == address;
  if (is_block && !block.live) return CUDA_ERROR_INVALID_VALUE;
  if (is_block && call.hook.name == "cuMemFree") {
    const CUresult result = owner->wait_as_free_does();
    return result != CUDA_SUCCESS || owner->checks().free(address) ? result : CUDA_ERROR_INVALID_VALUE;
  }
  if (call.record->captured) return call.forward();

  // Another thread may get the address as soon as the driver has it back, so it is retired first.
  const std::shared_ptr<CheckedContext> context = is_block ? owner : CheckedContext::current();
  const std::uint64_t retired = context != nullptr ? context->checks().retire(address) : 0;
  const CUresult result = call.forward();
  if (retired == 0 || result != CUDA_SUCCESS) return result;
  if (call.record->asynchronous) {
    context->forget_after(call.stream, retired);
  } else {
    context->checks().forget(retired, false);
  }
  return result;
}

CUresult run_copy(DriverCall& call, const Copy& copy) {
  const bool may_upload = copy.direction != Direction::DeviceToHost;
  const bool may_download = copy.direction == Direction::DeviceToHost || copy.direction == Direction::Inferred;
  const Extent nothing;
  const Touched to(copy.to, may_upload ? copy.extent : nothing);
  const Touched from(copy.from, copy.direction != Direction::HostToDevice ? copy.extent : nothing);
  if (to.leaves_its_block() || from.leaves_its_block()) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS || call.record->captured) return result;
  note_written(call, to, copy.extent.width, from.start);
  if (!may_download) return result;
  const bool is_partial = from.bytes < from.block.size && copy.extent.rows * copy.extent.slices == 1;
  const bool may_have_gaps = from.bytes != 0 && !from.block.written && has_arrived_on_host(call);
  CheckedContext::for_each([&](CheckedContext& context) {
    context.checks().drain();
    if (is_partial) context.checks().copied_to_host(from.start, from.bytes);
    if (may_have_gaps) context.checks().clear_gaps(copy);
  });
  return result;
}

CUresult run_memset(DriverCall& call, const Memset& memset) {
  const Touched to(memset.to, memset.extent);
  if (to.leaves_its_block()) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = call.forward();
  if (result == CUDA_SUCCESS) note_written(call, to, memset.extent.width, 0);
  return result;
}

std::optional<CUresult> run_memory_query(DriverCall& call) {
  const std::string_view name = call.hook.name;
  if (name == "cuMemGetInfo") return query_free_memory(call);
  if (name == "cuCtxGetLimit" || name == "cuCtxSetLimit") return get_or_set_stack(call, name == "cuCtxSetLimit");
  if (name == "cuPointerGetAttributes") {
    return query_pointer(call, 3, {call.argument<const CUpointer_attribute*>(1), call.argument<unsigned>(0)},
                         call.argument<void* const*>(2));
  }
  const bool is_range = name == "cuMemGetAddressRange";
  if (!is_range && name != "cuPointerGetAttribute") return std::nullopt;
  const CUpointer_attribute attribute =
      is_range ? CU_POINTER_ATTRIBUTE_RANGE_SIZE : call.argument<CUpointer_attribute>(1);
  void* const answer = call.argument<void*>(is_range ? 1 : 0);
  return query_pointer(call, 2, {&attribute, 1}, &answer);
}

CUVET_HOOK(cuCtxGetLimit, pass_through)
CUVET_HOOK(cuCtxSetLimit, pass_through)
CUVET_HOOK(cuMemGetInfo_v2, pass_through)
CUVET_HOOK(cuMemGetAddressRange_v2, pass_through)
CUVET_HOOK(cuPointerGetAttribute, pass_through)
CUVET_HOOK(cuPointerGetAttributes, pass_through)
// These may need the quarantine's memory.
CUVET_HOOK(cuMemCreate, pass_through)
CUVET_HOOK(cuArrayCreate_v2, pass_through)
CUVET_HOOK(cuArray3DCreate_v2, pass_through)
CUVET_HOOK(cuMipmappedArrayCreate, pass_through)

}  // namespace cuvet::gpu
