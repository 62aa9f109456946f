#include <gtest/gtest.h>

#include <random>

#include "ptx/parser.h"
#include "ptx/summary/summary.h"
#include "tests/ptx/compiled.h"
#include "tests/ptx/programs/index_forms.h"

namespace cuvet::ptx {
namespace {

// What PTX gives for 8-bit operands, or nothing for a division by zero.
std::optional<int> reference(Op op, bool is_signed, int8_t left, int8_t right) {
  const int a = is_signed ? int{left} : int{static_cast<uint8_t>(left)};
  const int b = is_signed ? int{right} : int{static_cast<uint8_t>(right)};
  const int shift = std::min<int>(static_cast<uint8_t>(right), 8);
  switch (op) {
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Mul:
      return a * b;
    case Op::MulHigh:
      return a * b >> 8;
    case Op::Div:
      return b ? std::optional(a / b) : std::nullopt;
    case Op::Rem:
      return b ? std::optional(a % b) : std::nullopt;
    case Op::Min:
      return std::min(a, b);
    case Op::Max:
      return std::max(a, b);
    case Op::And:
      return a & b;
    case Op::Or:
      return a | b;
    case Op::Xor:
      return a ^ b;
    case Op::Shl:
      return a << shift;
    case Op::Shr:
      return a >> shift;
    case Op::Less:
      return a < b;
    default:
      return a == b;
  }
}

TEST(Interval, HoldsEveryResultAndIsExactOnPoints) {
  std::mt19937 random(1);
  const auto some_range = [&] {
    const int low = random() % 2 ? static_cast<int>(random() % 256) - 128 : static_cast<int>(random() % 10);
    return Interval{low, std::min(127, low + static_cast<int>(random() % 2 ? 0 : random() % 40)), 8};
  };
  for (int round = 0; round < 20'000; ++round) {
    const auto op =
        static_cast<Op>(static_cast<int>(Op::Add) + round % (static_cast<int>(Op::Select) - static_cast<int>(Op::Add)));
    const bool is_signed = random() % 2;
    const Interval a = some_range();
    const Interval b = some_range();
    const Interval result = apply(op, op >= Op::Less ? 1 : 8, is_signed, a, b, {});
    for (Wide x = a.low; x <= a.high; ++x) {
      for (Wide y = b.low; y <= b.high; ++y) {
        const std::optional<int> expected = reference(op, is_signed, static_cast<int8_t>(x), static_cast<int8_t>(y));
        if (!expected) continue;
        const auto value = static_cast<int8_t>(*expected);
        const bool is_right =
            a.is_point() && b.is_point() ? result.is(value) : result.low <= value && value <= result.high;
        ASSERT_TRUE(is_right) << "round " << round;
      }
    }
  }
}

struct Bytes {
  int64_t begin = INT64_MAX;
  int64_t end = INT64_MIN;

  void add(int64_t from, int64_t to) {
    begin = std::min(begin, from);
    end = std::max(end, to);
  }
};

struct Recorder {
  Bytes& bytes;
  int element = 0;

  int& operator[](int64_t index) {
    bytes.add(index * 4, index * 4 + 4);
    return element;
  }
};

struct Form {
  const char* name;
  bool is_exact;
  void (*run)(const Position&, Recorder, int, int);
};

#define CUVET_LIST_FORM(name, is_exact, ...) {#name, is_exact, name##_form<Recorder>},
const Form kForms[] = {CUVET_INDEX_FORMS(CUVET_LIST_FORM)};

Bytes run_on_host(const Form& form, const LaunchShape& launch, int n, int m) {
  const auto axes = [](const std::array<uint32_t, 3>& sizes) { return Position::Axes{sizes[0], sizes[1], sizes[2]}; };
  const auto nth = [](uint32_t i, Position::Axes of) {
    return Position::Axes{i % of.x, i / of.x % of.y, i / of.x / of.y};
  };
  const Position::Axes threads = axes(launch.block);
  const Position::Axes blocks = axes(launch.grid);
  Bytes bytes;
  for (uint32_t block = 0; block < blocks.x * blocks.y * blocks.z; ++block) {
    for (uint32_t thread = 0; thread < threads.x * threads.y * threads.z; ++thread) {
      form.run({nth(thread, threads), nth(block, blocks), threads, blocks}, {bytes}, n, m);
    }
  }
  return bytes;
}

struct Arguments {
  uint64_t p = 0x7000'0000'0000;
  int32_t n = 0;
  int32_t m = 0;

  std::span<const uint8_t> bytes() const { return {reinterpret_cast<const uint8_t*>(this), sizeof *this}; }
};

// What all of a kernel's accesses certainly reach. `may_store` is false if it is known to make none.
Bytes predict(Summary& summary, const LaunchShape& launch, bool& may_store) {
  Bytes bytes;
  for (size_t i = 0; i < summary.accesses.size(); ++i) {
    const Footprint found = footprint(summary, i, launch);
    may_store |= !found.is_impossible;
    if (found.end) bytes.add(*found.begin, *found.end);
  }
  return bytes;
}

class Footprints : public testing::TestWithParam<const char*> {
 protected:
  Summary summary_of(const char* name) {
    return summarize({&module_, &module_.functions.at(module_.find_function(name))});
  }

  const Module module_ = parse(test::ptx_of("index_forms.cu", GetParam()));
};

TEST_P(Footprints, MatchARunOnTheHost) {
  std::mt19937 random(1);
  const auto up_to = [&](uint32_t most) { return static_cast<uint32_t>(random() % most + 1); };
  for (const Form& form : kForms) {
    Summary summary = summary_of(form.name);
    EXPECT_TRUE(summary.is_complete) << form.name;
    for (int round = 0; round < 25; ++round) {
      const Arguments arguments{.n = round == 0 ? 0 : static_cast<int>(up_to(round % 2 ? 300 : 9)),
                                .m = static_cast<int>(up_to(9)) - 1};
      const LaunchShape launch{{up_to(4), up_to(2), up_to(2)}, {up_to(40), up_to(3), up_to(2)}, 0, arguments.bytes()};
      SCOPED_TRACE(testing::Message() << form.name << " round " << round);
      const Bytes truth = run_on_host(form, launch, arguments.n, arguments.m);
      bool may_store = false;
      const Bytes predicted = predict(summary, launch, may_store);
      EXPECT_TRUE(predicted.begin >= truth.begin && predicted.end <= truth.end);
      EXPECT_TRUE(may_store || truth.begin > truth.end);
      if (!form.is_exact) continue;
      EXPECT_EQ(predicted.begin, truth.begin);
      EXPECT_EQ(predicted.end, truth.end);
      EXPECT_EQ(may_store, truth.begin < truth.end);
    }
  }
}

TEST_P(Footprints, AreExactForLargeLaunches) {
  const auto end_of = [&](const char* name, std::array<uint32_t, 3> grid, std::array<uint32_t, 3> block, int n, int m) {
    Summary summary = summary_of(name);
    const Arguments arguments{.n = n, .m = m};
    bool may_store = false;
    return predict(summary, {grid, block, 0, arguments.bytes()}, may_store).end / 4;
  };
  EXPECT_EQ(end_of("guarded", {46876, 1, 1}, {256, 1, 1}, 12'000'001, 0), 12'000'001);
  EXPECT_EQ(end_of("reversed", {46876, 1, 1}, {256, 1, 1}, 12'000'001, 12'000'001), 12'000'001);
  EXPECT_EQ(end_of("grid_stride", {132, 1, 1}, {1024, 1, 1}, 1'000'000'007, 0), 1'000'000'007);
  EXPECT_EQ(end_of("plane", {251, 188, 1}, {16, 16, 1}, 4001, 3001), 4001 * 3001);
  EXPECT_EQ(end_of("volume", {63, 63, 50}, {8, 8, 4}, 501, 499), 501 * 499 * 200);
  EXPECT_EQ(end_of("rows", {40, 1, 1}, {128, 1, 1}, 4099, 5001), 4099 * 5001);
  EXPECT_EQ(end_of("nested", {1, 1, 1}, {256, 1, 1}, 100'003, 1001), 100'003 * 1001);
}

INSTANTIATE_TEST_SUITE_P(Builds, Footprints, testing::Values("-lineinfo", "-G"));

}  // namespace
}  // namespace cuvet::ptx
