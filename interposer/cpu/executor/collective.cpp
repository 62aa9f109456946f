// What the threads of a warp or block do together.
#include <algorithm>

#include "interposer/cpu/executor/operations.h"
#include "interposer/cpu/executor/warp.h"

namespace cuvet::cpu {
namespace {

// The member mask is the last operand. The old forms without .sync have none, and take the lanes that are there.
std::array<Value, 2> together(Decoder& d, Handler run, Value input = constant(0), Value second = constant(0),
                              Value third = constant(0)) {
  const bool waits = d.take("sync");
  const Value members = waits ? d.source(d.operand_count() - 1, Type::B32) : constant(kAllLanes);
  const std::array results{d.temporary(Width::Word), d.temporary(Width::Word)};
  d.emit({.run = run, .control = waits ? Control::Collective : Control::None}, {results[0], results[1]},
         {members, input, second, third});
  return results;
}

enum ShuffleMode : uint8_t { kUp, kDown, kButterfly, kIndex };

// A lane that takes no part has no defined value; it gives 0.
template <ShuffleMode Mode>
Handler shuffle_handler() {
  return vector_handler([](auto set, Step step) {
    const auto *operands = step.in<int32_t>(kSecondInput), *limits = step.in<int32_t>(kThirdInput);
    LaneArray<uint32_t> inputs{}, in_range;
    set.blend(inputs.data(), step.in<uint32_t>(kInput), inputs.data(), step.lanes);
    const auto sources = make_lanes([&](int32_t lane) {
      const int32_t operand = operands[lane] & 31, segment = limits[lane] >> 8 & 31;
      const int32_t limit = (lane & segment) | (limits[lane] & 31 & ~segment);
      const int32_t source = Mode == kUp          ? lane - operand
                             : Mode == kDown      ? lane + operand
                             : Mode == kButterfly ? lane ^ operand
                                                  : (lane & segment) | (operand & ~segment);
      in_range[lane] = Mode == kUp ? source >= limit : source <= limit;
      return in_range[lane] != 0 ? source : lane;
    });
    write_lanes(set, step.out<uint32_t>(kResult), set.permute(inputs, sources).data(), step.lanes);
    write_lanes(set, step.out<uint32_t>(kSecondResult), in_range.data(), step.lanes);
  });
}

void shuffle(Decoder& d) {
  const std::array handlers{shuffle_handler<kUp>(), shuffle_handler<kDown>(), shuffle_handler<kButterfly>(),
                            shuffle_handler<kIndex>()};
  const Type type = d.take_type();
  Decoder::require(width_of(type) == Width::Word);
  const auto results = together(d, handlers[d.require_one_of({"up", "down", "bfly", "idx"})], d.source(1, type),
                                d.source(2, type), d.source(3, type));
  d.results(results[0], is_nonzero(d, results[1]));
}

// The members whose input is not zero, and then all that are present.
Handler ballot_handler() {
  return vector_handler([](auto set, Step step) {
    const Lanes votes = set.nonzero(step.in<uint32_t>(kInput));
    const auto present = make_lanes([&](unsigned lane) { return step.in<Lanes>(kMembers)[lane] & step.lanes; });
    write_lanes(set, step.out<Lanes>(kResult), make_lanes([&](unsigned lane) { return present[lane] & votes; }).data(),
                step.lanes);
    write_lanes(set, step.out<Lanes>(kSecondResult), present.data(), step.lanes);
  });
}

Value vote(Decoder& d) {
  d.take_type();
  const auto [ballot, present] = together(d, ballot_handler(), to_word(d, d.source(1, Type::Pred)));
  const std::array answers{ballot, is_nonzero(d, ballot), equal(d, ballot, present),
                           bit_or(d, equal(d, ballot, constant(0)), equal(d, ballot, present))};
  return answers[d.require_one_of({"ballot", "any", "all", "uni"})];
}

void match(Decoder& d) {
  const Handler run = vector_handler([](auto set, Step step) {
    const auto *low = step.in<uint32_t>(kInput), *high = step.in<uint32_t>(kSecondInput);
    const auto present = make_lanes([&](unsigned lane) { return step.in<Lanes>(kMembers)[lane] & step.lanes; });
    LaneArray<Lanes> alike{};
    for_each_lane(step.lanes, [&](unsigned lane) {
      alike[lane] =
          present[lane] & ~lanes_where(set, [&](unsigned i) { return (low[i] ^ low[lane]) | (high[i] ^ high[lane]); });
    });
    write_lanes(set, step.out<Lanes>(kResult), alike.data(), step.lanes);
    write_lanes(set, step.out<Lanes>(kSecondResult), present.data(), step.lanes);
  });
  const Value value = d.source(1, d.take_type());
  const auto [alike, present] = together(d, run, unpack(d, value, 0, 32), unpack(d, value, 1, 32));
  if (d.require_one_of({"any", "all"}) == 0) return d.result(alike);
  const Value all_agree = equal(d, alike, present);
  d.results(select(d, all_agree, alike, constant(0)), all_agree);
}

template <typename T, typename Combine>
Handler reduction_handler(Combine) {
  return scalar_handler([](Step step) {
    const auto* members = step.in<Lanes>(kMembers);
    for (Lanes left = step.lanes; left != 0;) {
      const unsigned first = std::countr_zero(left);
      const Lanes others = members[first] & left & (left - 1), group = others | 1U << first;
      T total = step.in<T>(kInput)[first];
      for_each_lane(others, [&](unsigned lane) { total = Combine{}(total, step.in<T>(kInput)[lane]); });
      for_each_lane(group, [&](unsigned lane) { step.out<T>(kResult)[lane] = total; });
      left &= ~group;
    }
  });
}

Value reduce(Decoder& d) {
  const Type type = d.take_type();
  Decoder::require(ptx::is_integer(type) && ptx::size_of(type) == 4);
  constexpr auto kMin = [](auto a, auto b) { return std::min(a, b); };
  constexpr auto kMax = [](auto a, auto b) { return std::max(a, b); };
  const std::array handlers{reduction_handler<uint32_t>([](uint32_t a, uint32_t b) { return a + b; }),
                            type == Type::S32 ? reduction_handler<int32_t>(kMin) : reduction_handler<uint32_t>(kMin),
                            type == Type::S32 ? reduction_handler<int32_t>(kMax) : reduction_handler<uint32_t>(kMax),
                            reduction_handler<uint32_t>([](uint32_t a, uint32_t b) { return a & b; }),
                            reduction_handler<uint32_t>([](uint32_t a, uint32_t b) { return a | b; }),
                            reduction_handler<uint32_t>([](uint32_t a, uint32_t b) { return a ^ b; })};
  return together(d, handlers[d.require_one_of({"add", "min", "max", "and", "or", "xor"})], d.source(1, type))[0];
}

void elect(Decoder& d) {
  const Value lane = read_special(d, ptx::Special::Laneid);
  const Value leader = together(d, reduction_handler<uint32_t>([](uint32_t a, uint32_t) { return a; }), lane)[0];
  d.results(leader, equal(d, leader, lane));
}

void active_mask(Decoder& d) {
  const Value mask = d.temporary(width_of(d.take_type()));
  const Handler run = vector_handler([](auto set, Step step) { write_to_all(set, step, 0, step.lanes); });
  d.emit({.run = run}, {mask});
  d.result(mask);
}

// "All are true" is counted as "none is false".
void reducing_barrier(Decoder& d) {
  const unsigned kind = d.require_one_of({"popc", "or", "and"});
  d.take_type();
  Value vote = d.source(d.operand_count() - 1, Type::Pred);
  if (kind == 2) vote = bit_not(d, vote);
  const Value id = d.source(1, Type::U32), count = d.operand_count() == 4 ? d.source(2, Type::U32) : constant(0);
  const Value word = to_word(d, vote), votes = d.temporary(Width::Word);
  d.emit({.control = Control::Barrier, .mode = kWaitAndCount}, {votes}, {id, count, word});
  d.result(kind == 0 ? votes : equal(d, votes, constant(0), kind == 1));
}

void barrier(Decoder& d) {
  if (d.take("warp")) {
    together(d, scalar_handler([](Step) {}));
    return;
  }
  d.take("cta");
  d.take("aligned");
  if (d.take("red")) return reducing_barrier(d);
  const BarrierMode mode = d.require_one_of({"sync", "arrive"}) == 0 ? kWait : kArriveOnly;
  const Value id = d.source(0, Type::U32), count = d.operand_count() == 2 ? d.source(1, Type::U32) : constant(0);
  d.emit({.control = Control::Barrier, .mode = mode}, {d.temporary(Width::Word)}, {id, count});
}

}  // namespace

bool decode_collective(Decoder& d) {
  using enum Opcode;

  switch (d.opcode()) {
    case Shfl:
      shuffle(d);
      return true;
    case Vote:
      d.result(vote(d));
      return true;
    case Match:
      match(d);
      return true;
    case Redux:
      d.result(reduce(d));
      return true;
    case Elect:
      elect(d);
      return true;
    case Activemask:
      active_mask(d);
      return true;
    case Bar:
    case Barrier:
      barrier(d);
      return true;
    default:
      return false;
  }
}

}  // namespace cuvet::cpu
