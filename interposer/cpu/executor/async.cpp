// Asynchronous copies, which are done at once, and the barriers in shared memory that track them.
#include <cstring>
#include <utility>

#include "interposer/cpu/executor/memory.h"
#include "interposer/cpu/executor/operations.h"
#include "interposer/cpu/executor/warp.h"

namespace cuvet::cpu {
namespace {

// An mbarrier object; PTX leaves its layout to the device.
struct Mbarrier {
  uint64_t pending : 20;
  uint64_t expected : 20;
  uint64_t pending_bytes : 23;
  uint64_t phase : 1;

  void settle() {
    if (pending != 0 || pending_bytes != 0) return;
    pending = expected;
    phase = ~phase;
  }
};

// `Act` takes the object and a word. The result is the object as it was before.
template <typename Act>
Value on_barrier(Decoder& d, const ptx::Operand& address, Space space, Value operand, Act) {
  const Handler run = scalar_handler([](Step step) {
    for_each_lane(step.lanes, [&](unsigned lane) {
      std::byte* bytes =
          locate(*step.warp, lane, step.in<DeviceAddress>(1)[lane], sizeof(Mbarrier), sizeof(Mbarrier), true);
      auto& barrier = *reinterpret_cast<Mbarrier*>(bytes);
      step.out<Mbarrier>(0)[lane] = barrier;
      Act{}(barrier, step.in<uint32_t>(2)[lane]);
    });
  });
  const Value where = generic_address(d, d.place(address, space)), before = d.temporary(Width::Wide);
  d.emit({.run = run}, {before}, {where, operand});
  return before;
}

constexpr auto kArrive = [](Mbarrier& barrier, uint32_t count) {
  barrier.pending -= count;
  barrier.settle();
};
constexpr auto kExpectBytes = [](Mbarrier& barrier, uint32_t bytes) { barrier.pending_bytes += bytes; };
constexpr auto kCompleteBytes = [](Mbarrier& barrier, uint32_t bytes) {
  barrier.pending_bytes -= bytes;
  barrier.settle();
};

Value phase_of(Decoder& d, Value state) { return unpack(d, state, 63, 1); }

void arrive(Decoder& d, Space space, bool drops) {
  d.take("noComplete");
  Value count = d.operand_count() > 2 ? d.source(2, Type::U32) : constant(1);
  if (d.take("expect_tx")) on_barrier(d, d.operand(1), space, std::exchange(count, constant(1)), kExpectBytes);
  if (drops)
    on_barrier(d, d.operand(1), space, count, [](Mbarrier& barrier, uint32_t gone) { barrier.expected -= gone; });
  d.result(on_barrier(d, d.operand(1), space, count, kArrive));
}

void test_phase(Decoder& d, Space space) {
  const Value awaited =
      d.take("parity") ? bit_and(d, d.source(2, Type::U32), constant(1)) : phase_of(d, d.source(2, Type::B64));
  note_poll(d);
  d.result(equal(d, phase_of(d, on_barrier(d, d.operand(1), space, constant(0), [](Mbarrier&, uint32_t) {})), awaited,
                 true));
}

void decode_mbarrier(Decoder& d) {
  d.take_type();
  take_memory_qualifiers(d);
  const Space space = d.take_space();
  if (const std::optional<unsigned> drops = d.take_one_of({"arrive", "arrive_drop"}))
    return arrive(d, space, *drops == 1);
  if (d.take_one_of({"test_wait", "try_wait"})) return test_phase(d, space);
  if (d.take("pending_count")) {
    return d.result(d.apply(scalar([](uint64_t state) -> uint32_t { return std::bit_cast<Mbarrier>(state).pending; }),
                            {d.source(1, Type::B64)}));
  }
  if (d.take("inval")) return;
  const Value operand = d.source(1, Type::U32);
  if (d.take("init")) {
    on_barrier(d, d.operand(0), space, operand, [](Mbarrier& barrier, uint32_t count) {
      barrier = {count, count, 0, 0};
    });
  } else if (d.take("expect_tx")) {
    on_barrier(d, d.operand(0), space, operand, kExpectBytes);
  } else {
    Decoder::require(d.take("complete_tx"));
    on_barrier(d, d.operand(0), space, operand, kCompleteBytes);
  }
}

// Bytes past `source_size` become zero.
void copy(Decoder& d, Value size, Value source_size, unsigned alignment) {
  const Handler run = scalar_handler([](Step step) {
    for_each_lane(step.lanes, [&](unsigned lane) {
      const uint32_t total = step.in<uint32_t>(2)[lane], copied = std::min(total, step.in<uint32_t>(3)[lane]);
      if (total == 0) return;
      std::byte* to = locate(*step.warp, lane, step.in<DeviceAddress>(0)[lane], total, step.op.immediate, true);
      if (copied != 0)
        std::memmove(to, locate(*step.warp, lane, step.in<DeviceAddress>(1)[lane], copied, step.op.immediate, false),
                     copied);
      std::fill(to + copied, to + total, std::byte{});
    });
  });
  const Value to = generic_address(d, d.place(d.operand(0), d.take_space()));
  const Value from = generic_address(d, d.place(d.operand(1), d.take_space()));
  d.emit({.run = run, .immediate = alignment}, {}, {to, from, size, source_size});
}

void copy_small(Decoder& d) {
  const Value size = d.source(2, Type::U32);
  Decoder::require(size.is_constant() && std::has_single_bit(size.bits));
  Value source_size = size;
  if (d.operand_count() > (d.instruction().has("L2::cache_hint") ? 4 : 3)) {
    const ptx::Operand& limit = d.operand(3);
    const bool is_flag =
        limit.is(ptx::Operand::Kind::Register) && d.function().registers[limit.index].type == Type::Pred;
    source_size = is_flag ? select(d, d.source(3, Type::Pred), constant(0), size) : d.source(3, Type::U32);
  }
  copy(d, size, source_size, size.bits);
}

void copy_bulk(Decoder& d) {
  Decoder::require(!d.instruction().has("tensor"));
  const Value size = d.source(2, Type::U32);
  copy(d, size, size, kMaxAccessBytes);
  if (d.require_one_of({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1)
    on_barrier(d, d.operand(3), Space::Shared, size, kCompleteBytes);
}

void decode_copy(Decoder& d) {
  Decoder::require(d.take("async"));
  take_memory_qualifiers(d);
  const bool is_bulk = d.take("bulk");
  if (d.take_one_of({"commit_group", "wait_group", "wait_all"})) {
    d.take("read");
  } else if (d.take("prefetch")) {
    d.take_all_with_prefix("");
  } else if (d.take("mbarrier")) {
    Decoder::require(d.take("arrive") && d.take("b64"));
    const Space space = d.take_space();
    if (d.take("noinc")) on_barrier(d, d.operand(0), space, constant(1), kArrive);
  } else if (is_bulk) {
    copy_bulk(d);
  } else {
    copy_small(d);
  }
}

}  // namespace

bool decode_async(Decoder& d) {
  if (d.opcode() == Opcode::Cp) decode_copy(d);
  if (d.opcode() == Opcode::Mbarrier) decode_mbarrier(d);
  return d.is_one_of({Opcode::Cp, Opcode::Mbarrier});
}

}  // namespace cuvet::cpu
