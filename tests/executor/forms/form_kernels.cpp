#include <bit>
#include <random>

#include "tests/executor/forms/forms.h"

namespace cuvet::test {
namespace {

struct FloatLayout {
  unsigned exponent_bits, fraction_bits;

  uint64_t bias() const { return (uint64_t{1} << (exponent_bits - 1)) - 1; }
  uint64_t sign() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
  uint64_t make(uint64_t exponent, uint64_t fraction) const {
    return (exponent << fraction_bits | (fraction & ((uint64_t{1} << fraction_bits) - 1))) & (sign() - 1);
  }
};

std::vector<uint64_t> float_edges(FloatLayout layout) {
  const uint64_t one = layout.bias(), top = 2 * one + 1, half = uint64_t{1} << (layout.fraction_bits - 1);
  std::vector<uint64_t> edges;
  for (const auto& [exponent, fraction] : std::vector<std::pair<uint64_t, uint64_t>>{{0, 0},
                                                                                     {0, 1},
                                                                                     {0, ~0ULL},
                                                                                     {1, 0},
                                                                                     {one - 1, 0},
                                                                                     {one - 1, ~0ULL},
                                                                                     {one, 0},
                                                                                     {one, half},
                                                                                     {top - 1, ~0ULL},
                                                                                     {top, 0},
                                                                                     {top, half + 5},
                                                                                     {top, 3}}) {
    edges.push_back(layout.make(exponent, fraction));
    edges.push_back(edges.back() | layout.sign());
  }
  return edges;
}

// Mostly near 1 or near the limits of narrower types, and often with few bits, which makes ties.
uint64_t random_float(FloatLayout layout, std::mt19937_64& random) {
  constexpr std::array kScales = {0, 0, 1, -1, 7, 8, 15, 16, 31, 32, 63, 64, -14, -24, -126, -140, 127};
  const uint64_t near = layout.bias() + kScales[random() % kScales.size()] + random() % 3 - 1;
  const uint64_t exponent = random() % 5 == 0 ? random() : near;
  const unsigned zeros = random() % 2 == 0 ? 0 : random() % (layout.fraction_bits + 1);
  const uint64_t magnitude = layout.make(exponent, random() << zeros);
  return magnitude | (random() & layout.sign());
}

std::vector<uint64_t> integer_edges(unsigned bits) {
  const uint64_t sign = uint64_t{1} << (bits - 1);
  return {0,        1,      2,        3,      7,        127,       128,        255,
          256,      0x7FFF, 0x8000,   0xFFFF, 0x800000, 0x1000001, 0x7FFFFFFF, 0xFFFFFFFF,
          sign - 1, sign,   sign + 1, ~0ULL,  ~1ULL,    ~127ULL,   ~128ULL,    ~0x7FFFULL};
}

constexpr size_t kEdgeCount = 24;

// An edge value if `edge` is one's index, and otherwise a random one.
uint64_t draw(const std::string& type, size_t edge, std::mt19937_64& random) {
  const bool is_edge = edge < kEdgeCount;
  if (type.ends_with("x2")) {
    const std::string element = type.substr(0, type.size() - 2);
    const unsigned bits = element.starts_with('e') ? 8 : 16;
    const uint64_t low = draw(element, edge, random) & ((1U << bits) - 1);
    return low | draw(element, kEdgeCount, random) << bits;
  }
  if (type == "count") {
    constexpr std::array<uint64_t, kEdgeCount> kCounts = {0,  1,  2,  3,  4,  5,  7,  8,  9,  15,  16,  17,
                                                          24, 30, 31, 32, 33, 48, 63, 64, 65, 255, 257, UINT32_MAX};
    return is_edge ? kCounts[edge] : random() % 70;
  }
  if (type == "angle")
    return std::bit_cast<uint32_t>(static_cast<float>(static_cast<int>(random() % 62801) - 31400) / 10000);
  for (const auto& [name, layout] : {std::pair{"f16", FloatLayout{5, 10}},
                                     {"bf16", {8, 7}},
                                     {"f32", {8, 23}},
                                     {"f64", {11, 52}},
                                     {"e4m3", {4, 3}},
                                     {"e5m2", {5, 2}}}) {
    if (type == name) return is_edge ? float_edges(layout)[edge] : random_float(layout, random);
  }
  if (type == "pred" || type == "bits") return random();
  const unsigned bits = std::stoi(type.substr(1));
  if (is_edge) return integer_edges(bits)[edge];
  const auto value = static_cast<int64_t>(random());
  return random() % 2 == 0 ? value : value >> (64 - 1 - random() % bits);
}

uint64_t hash(uint64_t state, uint64_t value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15;
  return state ^ state >> 29;
}

constexpr const char* kPrologue = R"((.param .u64 operands, .param .u64 results) .maxntid 1024 {
  .reg .b16 %a16, %b16, %c16, %d16, %r16, %t16, %u16;
  .reg .b32 %a32, %b32, %c32, %d32, %r32, %t32, %u32, %lane, %thread, %shared;
  .reg .b64 %a64, %b64, %c64, %d64, %r64, %t64, %global, %local;
  .reg .pred %ap, %bp, %cp, %dp, %rp, %rq, %tp;
  mov.u32 %thread, %tid.x; mov.u32 %lane, %laneid;
  ld.param.u64 %global, [operands]; mad.wide.u32 %global, %thread, 32, %global;
  ld.global.v2.b64 {%a64, %b64}, [%global]; ld.global.v2.b64 {%c64, %d64}, [%global+16];
  mov.b16 %r16, 0; mov.b32 %r32, 0; mov.b64 %r64, 0; setp.ne.b32 %rp, 0, 0; mov.pred %rq, %rp;
)";

constexpr const char* kShared = R"(
  .shared .align 16 .b8 block_bytes[32768];
  mov.u32 %shared, block_bytes; mad.lo.u32 %shared, %thread, 32, %shared;
  st.shared.v2.b64 [%shared], {%a64, %b64}; st.shared.v2.b64 [%shared+16], {%c64, %d64}; bar.sync 0;
)";

constexpr const char* kLocal = R"(
  .local .align 16 .b8 thread_bytes[32];
  mov.u64 %local, thread_bytes; st.local.v2.b64 [%local], {%a64, %b64}; st.local.v2.b64 [%local+16], {%c64, %d64};
)";

constexpr const char* kEpilogue = R"(
  selp.b16 %t16, 1, 0, %rp; selp.b16 %u16, 2, 0, %rq; or.b16 %t16, %t16, %u16;
  mov.b32 %t32, {%r16, %t16}; mov.b64 %t64, {%r32, %t32}; xor.b64 %r64, %r64, %t64;
  ld.param.u64 %t64, [results]; mad.wide.u32 %t64, %thread, 8, %t64; st.global.b64 [%t64], %r64;
}
)";

}  // namespace

const char* const kModuleHeader = ".version 8.3\n.target sm_90\n.address_size 64\n";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::vector<Operands> operands_of(const Form& form) {
  std::mt19937_64 random(1);
  std::vector<Operands> all(kFormThreads);
  const bool is_unary = form.operand_types.size() == 1;
  for (size_t thread = 0; thread < all.size(); ++thread) {
    const bool pairs_edges = !is_unary && thread < kEdgeCount * kEdgeCount;
    for (size_t i = 0; i < form.operand_types.size(); ++i) {
      const size_t any = random() % (pairs_edges ? kEdgeCount : 8 * kEdgeCount);
      const size_t edge = is_unary                ? thread
                          : !pairs_edges || i > 1 ? any
                          : i == 0                ? thread % kEdgeCount
                                                  : thread / kEdgeCount;
      all[thread][i] = draw(form.operand_types[i], edge, random);
    }
  }
  return all;
}

std::string kernel_of(const Form& form, const std::string& name) {
  const auto uses = [&](const std::string& word) { return form.code.find(word) != std::string::npos; };
  std::string text = ".visible .entry " + name + kPrologue;
  for (const std::string operand : {"%a", "%b", "%c", "%d"}) {
    if (uses(operand + "32")) text += replaced("cvt.u32.u64 X32, X64;\n", "X", operand);
    if (uses(operand + "16")) text += replaced("cvt.u16.u64 X16, X64;\n", "X", operand);
    if (uses(operand + "p")) text += replaced("setp.lt.s64 Xp, X64, 0;\n", "X", operand);
  }
  return text + (uses("%shared") ? kShared : "") + (uses("%local") ? kLocal : "") + "{\n" + form.code + "\n}" +
         kEpilogue;
}

std::vector<uint64_t> answer_of(const Form& form, const std::vector<uint64_t>& results) {
  std::vector<uint64_t> sample;
  uint64_t state = 0;
  for (size_t thread = 0; thread < results.size(); ++thread) {
    state = hash(state, results[thread]);
    if (thread < kEdgeCount || thread % 5 == 0) sample.push_back(results[thread]);
  }
  return form.is_approximate() ? sample : std::vector{state >> 32};
}

}  // namespace cuvet::test
