#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "interposer/checks/program_parts.h"
#include "ptx/parser.h"
#include "tests/checks/random_kernel.h"
#include "tests/checks/rig.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using Code = Rig::Code;
using Kind = Violation::Kind;

constexpr std::uint32_t kSeeds = 120;
constexpr std::uint32_t kWords = RandomKernel::kWords;

// What the kernel leaves in its four arrays.
std::vector<std::uint32_t> run_random(Rig& rig, const RandomKernel& kernel, Code code, std::uint64_t shift) {
  std::array<Address, 4> arrays{};
  for (Address& array : arrays) {
    array = rig.allocate_block(kWords * 4);
    std::iota(rig.view<std::uint32_t>(array, kWords).begin(), rig.view<std::uint32_t>(array, kWords).end(),
              (&array - arrays.data()) * 1000);
  }
  rig.checks.note_written(arrays[1], kWords * 4, 0);
  const Address rows = rig.allocate_block(2 * sizeof(Address));
  for (int i = 0; i < 2; ++i) rig.view<Address>(rows, 2)[i] = arrays[2 + i] - shift;
  const cpu::LaunchResult result =
      rig.run(kernel.text, code, RandomKernel::kThreads, {arrays[0] - shift, arrays[1] - shift, rows - shift, shift});
  EXPECT_EQ(result.outcome, cpu::Outcome::Success) << result.message;
  std::vector<std::uint32_t> words;
  for (const Address array : arrays) {
    const auto view = rig.view<std::uint32_t>(array, kWords);
    words.insert(words.end(), view.begin(), view.end());
  }
  return words;
}

// A shifted pointer fails the quick checks, so the careful copies run.
TEST(RandomKernels, ComputeWhatTheOriginalsDo) {
  Rig rig;
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomKernel kernel(seed, 0);
    const std::vector<std::uint32_t> expected = run_random(rig, kernel, Code::Original, 0);
    for (const std::uint64_t shift : {std::uint64_t{0}, std::uint64_t{seed % 2 == 0 ? 3072U : 8U * seed}}) {
      for (const Code code : {Code::General, Code::Tailored}) {
        ASSERT_EQ(run_random(rig, kernel, code, shift), expected) << "seed " << seed << ", shift " << shift;
        ASSERT_THAT(rig.violations, IsEmpty()) << "seed " << seed << ", shift " << shift;
      }
    }
  }
}

TEST(RandomKernels, ShowAPlantedAccessAndNoOther) {
  Rig rig;
  for (std::uint32_t seed = 0; seed < 3 * kSeeds; ++seed) {
    const std::uint32_t line = 1 + seed % RandomKernel::kStatements;
    rig.violations.clear();
    run_random(rig, RandomKernel(seed, line),
               seed / RandomKernel::kStatements % 2 == 0 ? Code::General : Code::Tailored, 0);
    ASSERT_FALSE(rig.violations.empty()) << "seed " << seed;
    ASSERT_THAT(rig.violations, Each(AllOf(Field(&Violation::line, line), Field(&Violation::kind, Kind::OutOfBounds))))
        << "seed " << seed;
  }
}

TEST(RandomKernels, AreStillPtxThatCompiles) {
  const TempDir folder;
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    const Policy policy;
    const checks::ProgramParts parts(policy, {ptx::parse(RandomKernel(seed, 0).text)}, {});
    const checks::Part part = parts.own_part("k", 32, seed % 2 == 0 ? std::optional(ptx::Tailoring{}) : std::nullopt);
    write_file(folder / "k.ptx", part.texts[0]);
    const Outcome outcome = run({CUVET_TOOLKIT_DIR "/bin/ptxas", "-arch=sm_90", "k.ptx"}, {.directory = folder.path()});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
}

// `%p` is the first argument, and `%at` is `%p` plus 8 bytes for each thread. `%x` is stored where the second points.
std::string kernel_with(const std::string& body) {
  return fmt::format(R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 p, .param .u64 out) {{
.reg .b64 %p, %out, %at, %q, %a<8>; .reg .b32 %i<8>, %t, %x, %y, %z; .reg .b16 %h; .reg .f32 %f, %s; .reg .pred %c;
ld.param.u64 %p, [p]; ld.param.u64 %out, [out];
mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 8, %p;
{}
st.global.u32 [%out], %x;
ret;
}})",
                     body);
}

class Access : public ::testing::TestWithParam<Code> {
 protected:
  void run(const std::string& body, Address pointer, std::uint32_t threads = 1) {
    EXPECT_EQ(rig_.run(kernel_with(body), GetParam(), threads, {pointer, out_}).outcome, cpu::Outcome::Success);
  }
  std::vector<Kind> kinds() const {
    std::vector<Kind> found;
    found.reserve(rig_.violations.size());
    for (const Violation& violation : rig_.violations) found.push_back(violation.kind);
    return found;
  }

  Rig rig_;
  Address block_ = rig_.allocate_block(64);
  Address out_ = rig_.allocate_block(4);
};
INSTANTIATE_TEST_SUITE_P(, Access, ::testing::Values(Code::General, Code::Tailored));

// (1 + 2^-12)^2 needs 25 bits, so the result shows which product was rounded.
TEST_P(Access, LeavesTheFirstOfTwoProductsFusedAsPtxasDoes) {
  rig_.view<float>(block_, 1)[0] = 1 + 0x1p-12F;
  run(".reg .f32 %m, %n; ld.global.f32 %f, [%at]; mul.f32 %m, %f, %f; mul.f32 %n, %f, %f; sub.f32 %s, %m, %n; "
      "mov.b32 %x, %s;",
      block_);
  EXPECT_EQ(rig_.view<float>(out_, 1)[0], 0x1p-24F);
}

TEST_P(Access, PastTheEndIsCountedAndYieldsZero) {
  run("ld.global.u32 %x, [%at+64];", block_, 100);
  EXPECT_EQ(rig_.view<std::uint32_t>(out_, 1)[0], 0);
  const Violation& first = rig_.violations.at(0);
  EXPECT_EQ(first.origin.base, block_);
  EXPECT_EQ(first.argument_offset, 0);
  EXPECT_EQ(first.address.address, block_ + 64 + first.thread.x * 8);
  std::uint64_t count = 0;
  for (const Violation& violation : rig_.violations) count += violation.count;
  EXPECT_EQ(count, 100);
}

TEST_P(Access, HasItsKindNamed) {
  run("ld.global.u32 %x, [%at+2];", block_);
  run("ld.global.u32 %x, [%at];", 0);
  run("ld.global.u32 %x, [%at];", reinterpret_cast<Address>(&rig_));
  rig_.checks.free(block_);
  run("ld.global.u32 %x, [%at];", block_);
  EXPECT_THAT(kinds(), ElementsAre(Kind::Misaligned, Kind::NotDeviceMemory, Kind::NotDeviceMemory, Kind::Freed));
}

TEST_P(Access, PassesInMemoryThatNoCallAnnounced) {
  const Address foreign = rig_.allocate(64);
  rig_.view<std::uint32_t>(foreign, 1)[0] = 5;
  run("ld.global.u32 %x, [%at];", foreign);
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_EQ(rig_.view<std::uint32_t>(out_, 1)[0], 5);
}

TEST_P(Access, PassesInRetiredMemoryUntilItIsForgotten) {
  const Address pooled = rig_.allocate(4096);
  rig_.checks.add(pooled, 4096);
  const std::uint64_t retired = rig_.checks.retire(pooled);
  rig_.checks.add(pooled, 16);
  run("ld.global.u32 %x, [%at+4000];", pooled);
  EXPECT_THAT(kinds(), IsEmpty());
  rig_.checks.forget(retired);
  rig_.checks.forget(rig_.checks.retire(pooled));
  run("ld.global.u32 %x, [%at];", pooled);
  EXPECT_THAT(kinds(), ElementsAre(Kind::Freed));
}

TEST_P(Access, PassesInAnotherContextsMemoryWhateverWasThereBefore) {
  const Address other = rig_.allocate(4096);
  rig_.checks.add(other, 16);
  rig_.checks.forget(rig_.checks.retire(other));
  rig_.announce(other, 12);
  run("ld.global.u32 %x, [%at];", other);
  rig_.announce(other, 4096);
  run("ld.global.u64 %q, [%at+8]; cvt.u32.u64 %x, %q;", other);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_P(Access, OfUnwrittenMemoryCountsIfItIsComputedWith) {
  for (const char* body :
       {"ld.global.u32 %y, [%at]; add.s32 %x, %y, 1;", "ld.global.f32 %f, [%at]; mul.f32 %f, %f, %f; mov.b32 %x, %f;",
        "ld.global.u8 %h, [%at]; setp.eq.u16 %c, %h, 0; selp.b32 %x, 1, 2, %c;",
        "ld.global.u16 %y, [%at]; add.s32 %x, %y, 1;",
        "ld.global.u64 %q, [%at]; add.s64 %q, %q, 1; cvt.u32.u64 %x, %q;", "red.global.add.u32 [%at], 1;"}) {
    rig_.violations.clear();
    run(body, block_);
    EXPECT_THAT(kinds(), ElementsAre(Kind::Uninitialized)) << body;
  }
}

TEST_P(Access, OfOneUnwrittenFloatInASumCountsAndOfANanDoesNot) {
  std::string body = "mov.f32 %s, 0f00000000;";
  for (int i = 0; i < 8; ++i) body += fmt::format("ld.global.f32 %f, [%at+{}]; add.f32 %s, %s, %f;", i * 4);
  body += "mov.b32 %x, %s;";
  const auto values = rig_.view<float>(block_, 8);
  std::fill(values.begin(), values.end(), NAN);
  run(body, block_);
  EXPECT_THAT(kinds(), IsEmpty());
  std::fill(values.begin(), values.end(), 1);
  rig_.view<std::uint32_t>(block_, 8)[2] = ptx::protocol::kPattern;
  run(body, block_);
  ASSERT_THAT(kinds(), ElementsAre(Kind::Uninitialized));
  EXPECT_EQ(rig_.violations[0].address.address, block_ + 8);
}

TEST(Proofs, LeaveOutOnlyTheChecksOfLoopsThatStayInside) {
  const auto sites = [](const char* start, const char* test, const char* after) {
    ptx::Module module = ptx::parse(kernel_with(fmt::format(R"(.shared .align 4 .b32 tile[8];
        mov.u32 %i0, tile; mov.u32 %y, {};
        L: mad.lo.s32 %i1, %y, 4, %i0; st.shared.u32 [%i1], 0; add.s32 %y, %y, 1; setp.{}; @%c bra L; {})",
                                                            start, test, after)));
    return ptx::add_checks(module, {}).sites.size() - 1;
  };
  EXPECT_EQ(sites("0", "lt.s32 %c, %y, 8", ""), 0);
  EXPECT_EQ(sites("0", "le.s32 %c, %y, 8", ""), 1);
  EXPECT_EQ(sites("8", "lt.s32 %c, %y, 8", ""), 1);
  EXPECT_EQ(sites("-1", "lt.s32 %c, %y, 8", ""), 1);
  EXPECT_GE(sites("0", "lt.s32 %c, %y, 8", "mad.lo.s32 %i2, %y, 4, %i0; st.shared.u32 [%i2], 0;"), 1);
}

// Eight such accesses make the general code compute a limit too.
TEST_P(Access, ByIndexIsFoundAtBothEndsOfAnInnerPointersBlock) {
  for (const int index : {-5, -4, 11, 12}) {
    std::string body;
    for (int i = 0; i < 8; ++i) {
      body += fmt::format("add.s32 %i{0}, %t, {1}; mad.wide.s32 %a{0}, %i{0}, 4, %p; st.global.u32 [%a{0}], 1;", i,
                          i == 3 ? index : i);
    }
    rig_.violations.clear();
    run(body, block_ + 16);
    EXPECT_EQ(rig_.violations.size(), index == -5 || index == 12 ? 1 : 0) << index;
  }
}

TEST_P(Access, OfUnwrittenMemoryPassesIfItIsOnlyMovedOrMayBeUnused) {
  for (const char* body : {"ld.global.u32 %x, [%at];", "ld.global.u32 %y, [%at]; and.b32 %y, %y, -2; or.b32 %x, %y, 1;",
                           "ld.global.u32 %y, [%at]; add.s32 %z, %y, 1; setp.eq.u32 %c, %t, 9; selp.b32 %x, %z, 0, %c;",
                           "ld.global.u32 %y, [%at]; setp.eq.u32 %c, %t, 0; @%c bra L; add.s32 %x, %y, 1; L:"}) {
    run(body, block_);
    EXPECT_THAT(kinds(), IsEmpty()) << body;
  }
}

TEST_P(Access, OfAnIntegerThatEqualsThePatternByChancePasses) {
  std::fill_n(rig_.view<std::uint32_t>(block_, 16).begin() + 1, 15, 0);
  run("ld.global.u32 %y, [%at]; add.s32 %x, %y, 1;", block_);
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_EQ(rig_.view<std::uint32_t>(out_, 1)[0], ptx::protocol::kPattern + 1);
}

TEST_P(Access, IsLetThroughWhenItsCheckIsDisabled) {
  rig_.options.check_bounds = rig_.options.check_initialization = false;
  run("ld.global.u32 %y, [%at+64]; add.s32 %x, %y, 1;", block_);
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_EQ(rig_.view<std::uint32_t>(out_, 1)[0], ptx::protocol::kPattern + 1);
}

}  // namespace
}  // namespace cuvet::test
