#include "tests/checks/random_kernel.h"

#include <fmt/format.h>

#include <array>
#include <random>
#include <utility>

namespace cuvet::test {
namespace {

constexpr int kSlice = RandomKernel::kWordsPerThread;

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed) {}

  // Each statement touches a stretch of its thread's slice of one array. `push` moves that stretch out of the slice.
  std::string statement(bool is_bad) {
    text_.clear();
    static constexpr std::array kKinds = {&Generator::neighbours,  &Generator::update, &Generator::under_branch,
                                          &Generator::under_guard, &Generator::loop,   &Generator::indirect,
                                          &Generator::atomic,      &Generator::vector};
    const auto kind = kKinds.at(pick(kKinds.size()));
    // Local memory has no atomics.
    array_ = pick(kind == &Generator::atomic ? 4 : 5);
    push_ = pick(2) == 0 ? 1 : -1;
    if (!is_bad) push_ = 0;
    (this->*kind)();
    if (pick(6) == 0) add("bar.sync 0");
    return text_;
  }

 private:
  int pick(int choices) { return static_cast<int>(random_() % choices); }
  std::string fresh(char kind) { return fmt::format("%{}{}", kind, ++registers_); }
  const char* space() const { return std::array{".global", ".global", "", ".shared", ".local"}.at(array_); }

  template <typename... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + ";\n";
  }

  // The address of `words` words of the thread's slice, moved by the register `by`, which holds 0.
  std::string stretch(int words, int alignment = 1, const std::string& by = "0") {
    const int inside = pick((kSlice - words) / alignment + 1) * alignment;
    const int first = push_ == 0 ? inside : push_ > 0 ? kSlice - words + alignment : -alignment;
    // Only the slices at the array's ends have nobody else's beside them.
    const std::string edge = fresh('p'), start = fresh('r'), index = fresh('r'), moved = fresh('r');
    add("setp.eq.u32 {}, %t, {}", edge, push_ > 0 ? RandomKernel::kThreads - 1 : 0);
    add("selp.b32 {}, {}, {}, {}", start, first, inside, edge);
    add("mad.lo.s32 {}, %t, {}, {}", index, array_ == 4 ? 0 : kSlice, start);
    add("add.s32 {}, {}, {}", moved, index, by);
    std::string base = std::array{"%a", "%b", "", "%shared", "%local"}.at(array_);
    if (array_ == 2) {
      const std::string row = fresh('d');
      add("ld.global.u64 {}, [%rows+{}]", row, pick(2) * 8);
      add("add.s64 {}, {}, %shift", base = fresh('d'), row);
    }
    std::string address = fresh('d');
    add("mad.wide.s32 {}, {}, 4, {}", address, moved, base);
    return address;
  }

  std::string load(const std::string& address, int offset = 0) {
    std::string value = fresh('r');
    add("ld{}.u32 {}, [{}+{}]", space(), value, address, offset * 4);
    return value;
  }
  void mix(const std::string& value) { add("mad.lo.s32 %sum, %sum, 31, {}", value); }

  void neighbours() {
    const int words = 1 + pick(4);
    const std::string address = stretch(words);
    for (int i = 0; i < words; ++i) mix(load(address, (i + 1) % words));
  }

  void update() {
    const std::string address = stretch(2);
    mix(load(address, pick(2)));
    add("st{}.u32 [{}], %sum", space(), address);
    add("st{}.u32 [{}+4], %t", space(), address);
  }

  // True for the threads at both ends, and for some others.
  std::string condition() {
    const std::string rest = fresh('r');
    std::string holds = fresh('p');
    add("rem.u32 {}, %t, 3", rest);
    add("setp.eq.u32 {}, {}, 0", holds, rest);
    return holds;
  }

  void under_branch() {
    const std::string value = fresh('r'), label = fresh('L').substr(1);
    add("mov.u32 {}, 7", value);
    add("@!{} bra {}", condition(), label);
    add("mov.u32 {}, {}", value, load(stretch(1)));
    text_ += label + ":\n";
    mix(value);
  }

  void under_guard() {
    const std::string holds = condition(), address = stretch(1);
    if (pick(2) == 0) return add("@{} st{}.u32 [{}], %sum", holds, space(), address);
    add("@{} ld{}.u32 %sum, [{}]", holds, space(), address);
  }

  void loop() {
    const int turns = 1 + pick(5), stride = 1 + pick(3), step = pick(2) == 0 ? 1 + pick(4) : -1 - pick(4);
    const bool backwards = pick(2) == 0;
    const int words = (turns - 1) * stride + 1;
    const std::string pointer = fresh('d'), counter = fresh('r'), more = fresh('p'), label = fresh('L').substr(1);
    add("add.s64 {}, {}, {}", pointer, stretch(words), backwards ? (words - 1) * 4 : 0);
    add("mov.u32 {}, 0", counter);
    text_ += label + ":\n";
    const int action = pick(3);
    if (action != 0) mix(load(pointer));
    if (action != 1) add("st{}.u32 [{}], %sum", space(), pointer);
    add("add.s64 {0}, {0}, {1}", pointer, (backwards ? -4 : 4) * stride);
    add("add.s32 {0}, {0}, {1}", counter, step);
    const int sign = step > 0 ? 1 : -1, end = turns * step;
    struct Test {
      const char *rising, *falling, *negation;
      int limit;
    };
    const Test test = std::array<Test, 5>{
        {{"ne", "ne", "", end},
         {"eq", "eq", "!", end},
         {"lt", "gt", "", end - sign * pick(std::abs(step))},
         {"le", "ge", "", end - sign},
         {"ge", "le", "!",
          end}}}.at(pick(5));
    if (pick(2) == 0) {
      add("setp.{}.s32 {}, {}, {}", step > 0 ? test.rising : test.falling, more, counter, test.limit);
    } else {
      add("setp.{}.s32 {}, {}, {}", step > 0 ? test.falling : test.rising, more, test.limit, counter);
    }
    add("@{}{} bra {}", test.negation, more, label);
  }

  void indirect() {
    const int push = std::exchange(push_, 0);
    const std::string nothing = fresh('r');
    add("shr.u32 {}, {}, 31", nothing, load(stretch(1)));
    add("min.u32 {0}, {0}, 0", nothing);
    push_ = push;
    mix(load(stretch(1, 1, nothing)));
  }

  void atomic() {
    const std::string old = fresh('r');
    add("atom{}.add.u32 {}, [{}], 3", space(), old, stretch(1));
    if (pick(2) == 0) mix(old);
  }

  void vector() {
    const std::string x = fresh('r'), y = fresh('r');
    add("ld{}.v2.u32 {{{}, {}}}, [{}]", space(), x, y, stretch(2, 2));
    mix(x);
    mix(y);
  }

  std::mt19937 random_;
  std::string text_;
  int registers_ = 0;
  int array_ = 0;  // a, b, a row, shared or local memory
  int push_ = 0;
};

}  // namespace

RandomKernel::RandomKernel(std::uint32_t seed, std::uint32_t bad_line) {
  text = fmt::format(R"(.version 8.0
.target sm_90
.address_size 64
.file 1 "random.cu"
.visible .entry k(.param .u64 a, .param .u64 b, .param .u64 rows, .param .u64 shift) {{
.reg .b32 %r<999>, %t, %sum;
.reg .b64 %d<999>, %a, %b, %rows, %shift, %shared, %local, %given<3>, %own;
.reg .pred %p<999>;
.shared .align 8 .b32 tile[{0}];
.local .align 8 .b32 frame[{1}];
ld.param.u64 %shift, [shift];
mov.u32 %t, %tid.x;
mov.u32 %sum, 1;
mov.u64 %shared, tile;
mov.u64 %local, frame;
mad.wide.u32 %own, %t, {2}, %shared;
)",
                     kWords, kSlice, kSlice * 4);
  int given = 0;
  for (const char* name : {"a", "b", "rows"}) {
    text += fmt::format(
        "ld.param.u64 %given{0}, [{1}];\ncvta.to.global.u64 %d{2}, %given{0};\nadd.s64 %{1}, %d{2}, %shift;\n", given,
        name, 990 + given);
    ++given;
  }
  for (int i = 0; i < kSlice; ++i)
    text += fmt::format("st.shared.u32 [%own+{0}], {0};\nst.local.u32 [%local+{0}], %t;\n", i * 4);
  Generator generator(seed);
  for (std::uint32_t line = 1; line <= kStatements; ++line) {
    text += fmt::format(".loc 1 {} 0\n{}", line, generator.statement(line == bad_line));
  }
  text +=
      fmt::format(".loc 1 99 0\nmad.wide.u32 %d998, %t, {}, %a;\nst.global.u32 [%d998], %sum;\nret;\n}}\n", kSlice * 4);
}

}  // namespace cuvet::test
