// mov, and the special registers.
#include <chrono>

#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/operations.h"

namespace cuvet::cpu {
namespace {

using ptx::Special;
using Kind = ptx::Operand::Kind;

constexpr uint32_t kWarpsPerMultiprocessor = 64;

// The special register that `Read` gives, from (const Warp&, axis). It has one value in the whole warp.
template <typename Read>
Value uniform(Decoder& d, Read, unsigned axis = 0) {
  using T = std::invoke_result_t<Read, const Warp&, unsigned>;
  const Handler run =
      vector_handler([](auto set, Step step) { write_to_all(set, step, 0, Read{}(*step.warp, step.op.immediate)); });
  return d.apply({.run = run, .result = kWidthOf<T>, .immediate = axis, .is_foldable = false}, {});
}

uint32_t along(const Dim3& shape, unsigned axis) { return axis == 0 ? shape.x : axis == 1 ? shape.y : shape.z; }

Value thread_index(Decoder& d, unsigned axis) {
  const Handler run = vector_handler([](auto set, Step step) {
    const auto& indices = step.warp->block().grid().thread_indices[step.warp->index()];
    write_lanes(set, step.out<uint32_t>(0), indices[step.op.immediate].data(), step.lanes);
  });
  return d.apply({.run = run, .immediate = axis, .is_foldable = false}, {});
}

Value lane_index(Decoder& d) {
  const Handler run = vector_handler([](auto set, Step step) {
    write_lanes(set, step.out<uint32_t>(0), make_lanes([](unsigned lane) { return lane; }).data(), step.lanes);
  });
  return d.apply({.run = run, .is_foldable = false}, {});
}

// The bits of `pattern`, moved up to the lane's own.
Value lane_mask(Decoder& d, uint32_t pattern) { return shift_left(d, constant(pattern), lane_index(d)); }

// A loop that reads a clock is waiting.
template <typename Clock>
Value nanoseconds(Decoder& d) {
  const Value time = d.temporary(Width::Wide);
  const Handler run = scalar_handler([](Step step) {
    const uint64_t now = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
    for_each_lane(step.lanes, [&](unsigned lane) { step.out<uint64_t>(0)[lane] = now; });
    step.warp->note_poll();
  });
  d.emit({.run = run}, {time});
  return time;
}

// At 2 GHz, about an H100's rate.
Value cycles(Decoder& d) { return shift_left(d, nanoseconds<std::chrono::steady_clock>(d), constant(1)); }

Value grid_workspace(Decoder& d) {
  return uniform(d, [](const Warp& warp, unsigned) { return warp.block().grid().launch.grid_workspace; });
}

// Each block is a cluster of its own.
std::optional<Value> read_position(Decoder& d, Special special) {
  const unsigned axis = static_cast<unsigned>(special) % 3;
  switch (static_cast<Special>(static_cast<unsigned>(special) - axis)) {
    case Special::TidX:
      return thread_index(d, axis);
    case Special::NtidX:
      return uniform(
          d, [](const Warp& warp, unsigned i) { return along(warp.block().grid().launch.block, i); }, axis);
    case Special::CtaidX:
    case Special::ClusteridX:
      return uniform(
          d, [](const Warp& warp, unsigned i) { return warp.block().index()[i]; }, axis);
    case Special::NctaidX:
    case Special::NclusteridX:
      return uniform(
          d, [](const Warp& warp, unsigned i) { return along(warp.block().grid().launch.grid, i); }, axis);
    case Special::ClusterCtaidX:
      return constant(0);
    case Special::ClusterNctaidX:
      return constant(1);
    default:
      return std::nullopt;
  }
}

Value read_by_name(Decoder& d, std::string_view name) {
  if (name == "%envreg1") return unpack(d, grid_workspace(d), 1, 32);
  if (name == "%envreg2") return grid_workspace(d);
  if (name.starts_with("%envreg") || name == "%reserved_smem_offset_begin" || name == "%reserved_smem_offset_0")
    return constant(0);
  if (name == "%reserved_smem_offset_1") return constant(kReservedSharedBytes / 2);
  Decoder::require(name == "%reserved_smem_offset_end" || name == "%reserved_smem_offset_cap");
  return constant(kReservedSharedBytes);
}

void move_parts(Decoder& d, Type type, unsigned count) {
  std::vector<Value> values;
  for (const ptx::Operand& part : d.elements(d.operand(1), count)) {
    values.push_back(d.temporary(width_of(type)));
    d.assign(values.back(), d.read(part, type));
  }
  const std::vector<ptx::Operand> targets = d.elements(d.operand(0), count);
  for (unsigned i = 0; i < count; ++i) d.write(targets[i], values[i]);
}

unsigned part_bits(const ptx::Operand& parts, Type whole) {
  const size_t count = parts.elements.size();
  Decoder::require(std::has_single_bit(count) && count <= ptx::size_of(whole));
  return 8 * ptx::size_of(whole) / count;
}

}  // namespace

Value read_special(Decoder& d, Special special) {
  if (const std::optional<Value> position = read_position(d, special)) return *position;
  switch (special) {
    case Special::Laneid:
      return lane_index(d);
    case Special::Warpid:
      return uniform(d, [](const Warp& warp, unsigned) { return warp.index(); });
    case Special::Nwarpid:
      return constant(kWarpsPerMultiprocessor);
    case Special::Smid:
      return uniform(
          d, [](const Warp& warp, unsigned) -> uint32_t { return warp.block().number() % kMultiprocessorCount; });
    case Special::Nsmid:
      return constant(kMultiprocessorCount);
    case Special::Gridid:
      return uniform(d, [](const Warp& warp, unsigned) { return warp.block().grid().id; });
    case Special::LanemaskEq:
      return lane_mask(d, 1);
    case Special::LanemaskGe:
      return lane_mask(d, ~0U);
    case Special::LanemaskGt:
      return lane_mask(d, ~1U);
    case Special::LanemaskLt:
      return bit_not(d, lane_mask(d, ~0U));
    case Special::LanemaskLe:
      return bit_not(d, lane_mask(d, ~1U));
    case Special::Clock:
    case Special::Clock64:
      return cycles(d);
    case Special::ClockHi:
      return unpack(d, cycles(d), 1, 32);
    case Special::Globaltimer:
    case Special::GlobaltimerLo:
      return nanoseconds<std::chrono::system_clock>(d);
    case Special::GlobaltimerHi:
      return unpack(d, nanoseconds<std::chrono::system_clock>(d), 1, 32);
    case Special::DynamicSmemSize:
      return uniform(d, [](const Warp& warp, unsigned) { return warp.block().grid().launch.dynamic_shared_bytes; });
    case Special::TotalSmemSize:
      return uniform(
          d, [](const Warp& warp, unsigned) { return warp.block().grid().shared_bytes - kReservedSharedBytes; });
    case Special::ClusterCtarank:
      return constant(0);
    case Special::ClusterNctarank:
      return constant(1);
    case Special::IsExplicitCluster:
      return constant(0, Width::Predicate);
    default:
      return read_by_name(d, ptx::special_name(special));
  }
}

bool decode_move(Decoder& d) {
  if (d.opcode() != Opcode::Mov) return false;
  const unsigned count = d.take_vector_size();
  const Type type = d.take_type();
  if (type == Type::B128 || count > 1) {
    move_parts(d, type == Type::B128 ? Type::B64 : type, type == Type::B128 ? 2 : count);
  } else if (const ptx::Operand& targets = d.operand(0); targets.is(Kind::Vector)) {
    const unsigned bits = part_bits(targets, type);
    const Value whole = d.source(1, type);
    for (unsigned i = 0; i < targets.elements.size(); ++i) d.write(targets.elements[i], unpack(d, whole, i, bits));
  } else if (const ptx::Operand& sources = d.operand(1); sources.is(Kind::Vector)) {
    const unsigned bits = part_bits(sources, type);
    std::vector<Value> parts(sources.elements.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = d.read(sources.elements[i], Type::B32);
    d.result(pack(d, parts, bits));
  } else {
    d.result(d.source(1, type));
  }
  return true;
}

}  // namespace cuvet::cpu
