#include <gmock/gmock.h>

#include "interposer/checks/code_cache.h"
#include "interposer/checks/fetched_gaps.h"
#include "interposer/checks/program_parts.h"
#include "ptx/parser.h"
#include "tests/checks/rig.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

TEST(Blocks, AreFilledAlsoWhenTheyComeRoundAgain) {
  Rig rig;
  for (int i = 0; i < 3000; ++i) {
    const Address block = rig.checks.allocate(40);
    const auto words = rig.view<std::uint32_t>(block, 10 + 32);
    ASSERT_THAT(std::vector(words.begin(), words.end()), Each(ptx::protocol::kPattern)) << i;
    words[0] = 0;
    ASSERT_TRUE(rig.checks.free(block));
  }
  EXPECT_LT(rig.taken.size(), 1200);
}

TEST(Blocks, AreFreedOnceAndNotReusedAtOnce) {
  Rig rig;
  const Address block = rig.checks.allocate(100);
  EXPECT_FALSE(rig.checks.free(block + 4));
  EXPECT_TRUE(rig.checks.free(block));
  EXPECT_FALSE(rig.checks.free(block));
  EXPECT_NE(rig.checks.allocate(100), block);
  EXPECT_FALSE(rig.checks.block_at(block).live);
}

TEST(Blocks, GiveUpQuarantineAndRedZoneBeforeMemoryRunsOut) {
  Rig rig;
  rig.checks.free(rig.checks.allocate(Rig::kMemoryBytes / 2));
  EXPECT_GE(rig.checks.reclaimable_bytes(), Rig::kMemoryBytes / 2);
  EXPECT_NE(rig.checks.allocate(Rig::kMemoryBytes), 0);
  EXPECT_EQ(rig.checks.allocate(1), 0);
}

TEST(Blocks, CountAsWrittenOnceCopiesHaveCoveredThem) {
  Rig rig;
  const Address block = rig.checks.allocate(100);
  const Address unwritten = rig.checks.allocate(100);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&block);
  const Bytes arguments(bytes, bytes + sizeof block);
  rig.checks.note_written(block, 100, unwritten);
  rig.checks.note_written(block, 60, 0);
  rig.checks.note_written(block + 64, 36, 0);
  EXPECT_THAT(rig.checks.written_arguments(arguments), IsEmpty());
  rig.checks.note_written(block + 60, 40, 0);
  EXPECT_THAT(rig.checks.written_arguments(arguments), ElementsAre(0));
}

TEST(Blocks, AreClearedOnceAndOnlyWhereThePatternMayBe) {
  Rig rig;
  const Address block = rig.checks.allocate(100);
  rig.checks.note_written(block, 60, 0);
  const checks::Span first = rig.checks.take_for_clearing(block);
  EXPECT_EQ(std::pair(first.begin, first.end), std::pair(block + 60, block + 100));
  EXPECT_EQ(rig.checks.take_for_clearing(block).end, 0);
  EXPECT_EQ(rig.checks.take_for_clearing(rig.checks.allocate(100, false)).end, 0);
}

TEST(FetchedGaps, BecomeZerosButALoneWordMayBeData) {
  constexpr std::uint32_t kGap = ptx::protocol::kPattern;
  std::vector<std::uint32_t> words = {kGap, 1, kGap, 2, kGap, kGap, 3, kGap};
  checks::clear_fetched_gaps(std::as_writable_bytes(std::span(words)));
  EXPECT_THAT(words, ElementsAre(0, 1, kGap, 2, 0, 0, 3, 0));
}

TEST(FetchedGaps, StayAmongHalfWrittenWords) {
  constexpr std::uint32_t kGap = ptx::protocol::kPattern;
  const std::vector<std::uint32_t> fetched = {kGap & 0xFFFF0000, kGap, 1, kGap, kGap, 2};
  std::vector<std::uint32_t> words = fetched;
  checks::clear_fetched_gaps(std::as_writable_bytes(std::span(words)));
  EXPECT_EQ(words, fetched);
}

TEST(FetchedGaps, AreFoundInTheMiddleOfALargeCopy) {
  std::vector<std::uint32_t> words(1 << 20, 1);
  std::fill_n(&words[300000], 5000, ptx::protocol::kPattern);
  checks::clear_fetched_gaps(std::as_writable_bytes(std::span(words)));
  EXPECT_EQ(std::count(words.begin(), words.end(), 0), 5000);
}

TEST(RedZones, ShowWhatAnUncheckedKernelWroteThere) {
  Rig rig;
  const Address block = rig.allocate_block(100);
  const std::vector<Word> arguments = {{8, rig.resolve(block)}};
  rig.view<char>(block, 200)[99] = 0;
  rig.checks.watch_red_zones(7, arguments);
  rig.checks.drain();
  EXPECT_THAT(rig.violations, IsEmpty());
  rig.view<char>(block, 200)[104] = 0;
  rig.checks.watch_red_zones(7, arguments);
  rig.checks.drain();
  ASSERT_THAT(rig.violations, ElementsAre(Field(&Violation::kernel, 7)));
  EXPECT_EQ(rig.violations[0].address.address, block + 104);
}

TEST(ShortCopies, TellHowFarTheBufferWasWritten) {
  for (const std::uint64_t written : {1000, 1004, 4000, 70000, 100000}) {
    Rig rig;
    const Address block = rig.allocate_block(100000);
    std::fill_n(rig.view<char>(block, written).begin(), written, 1);
    rig.checks.copied_to_host(block, 1000);
    EXPECT_EQ(rig.written.empty() ? 1000 : rig.written[0].bytes, written);
  }
}

TEST(CodeCache, GivesBackOnlyWhatIsWholeAndKeepsToItsSize) {
  const TempDir folder;
  const checks::CodeCache cache(folder / "cache", 2500);
  EXPECT_EQ(cache.find("a"), std::nullopt);
  cache.store("a", std::string(1000, 'x'));
  EXPECT_EQ(cache.find("a"), std::string(1000, 'x'));
  const std::filesystem::path file = std::filesystem::directory_iterator(folder / "cache")->path();
  write_file(file, read_file(file).substr(0, 900));
  EXPECT_EQ(cache.find("a"), std::nullopt);
  for (const char* source : {"b", "c", "d", "e"}) cache.store(source, std::string(1000, 'y'));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "cache"), {}), 2);
}

TEST(Filters, MatchAnyFormOfAName) {
  const std::string kernel = "_ZN2ns3sumIiEEvPT_";
  for (const char* glob : {"sum", "ns::sum", "s?m", "*sum<int>*", "_ZN2ns*"}) {
    EXPECT_TRUE(checks::is_selected({.only_kernels = {glob}}, kernel)) << glob;
    EXPECT_FALSE(checks::is_selected({.skip_kernels = {glob}}, kernel)) << glob;
  }
  EXPECT_FALSE(checks::is_selected({.only_kernels = {"ns"}}, kernel));
}

constexpr const char* kModule = R"(.version 8.0
.target sm_90
.address_size 64
.global .u32 counter;
.global .b8 $str[2] = {65, 0};
.visible .entry counts() { red.global.add.u32 [counter], 1; }
.visible .entry prints() { .reg .u64 %d; mov.u64 %d, $str; }
.visible .entry bounded() .maxntid 384 { ret; }
.visible .entry cooperates() { .reg .u32 %r; mov.u32 %r, %envreg1; }
)";

TEST(Parts, KeepTogetherOnlyTheKernelsThatShareVariables) {
  const Policy policy;
  const checks::ProgramParts parts(policy, {ptx::parse(kModule)}, {});
  EXPECT_TRUE(parts.is_shared("counts"));
  EXPECT_FALSE(parts.is_shared("prints"));
  EXPECT_TRUE(parts.has_twin("counts"));
  EXPECT_THAT(parts.shared_part().texts[0], HasSubstr("counts$twin("));
  EXPECT_THAT(parts.shared_part().texts[0], AllOf(HasSubstr("counts"), Not(HasSubstr("prints"))));
  EXPECT_THAT(parts.own_part("prints", 0, {}).texts[0], AllOf(HasSubstr("$str"), Not(HasSubstr("counter"))));
}

// `%p` holds its one argument.
checks::Part part_of_kernel(const std::string& body) {
  const Policy policy;
  const std::string text = R"(.version 8.0
.target sm_90
.address_size 64
.file 1 "a.cu"
.entry k(.param .u64 p) {
.reg .b64 %p; .reg .b32 %x, %y;
ld.param.u64 %p, [p];
)" + body + "}";
  return checks::ProgramParts(policy, {ptx::parse(text)}, {}).own_part("k", 0, {});
}

TEST(Parts, TellWhetherTheyStoreLessThanTwoBytes) {
  const auto is_narrow = [](const std::string& body) {
    return part_of_kernel("ld.global.u32 %x, [%p];" + body).checks.at(0).has_narrow_stores;
  };
  EXPECT_TRUE(is_narrow("st.global.u8 [%p], %x;"));
  EXPECT_TRUE(is_narrow("or.b32 %y, %x, 1; st.global.u32 [%p], %y;"));
  EXPECT_TRUE(is_narrow("mov.b32 %y, %x; and.b32 %x, %y, -2; mov.b32 %y, %x; st.global.u32 [%p], %y;"));
  EXPECT_TRUE(is_narrow("atom.global.or.b32 %y, [%p], 1;"));
  EXPECT_FALSE(is_narrow("add.u32 %y, %x, 1; st.global.u16 [%p], %y;"));
}

TEST(Parts, StayTheSameWhenTheirSourceMoves) {
  const auto at_line = [](const std::string& line) {
    return part_of_kernel(".loc 1 " + line + " 1\nst.global.u64 [%p], %p;");
  };
  EXPECT_EQ(at_line("7").texts, at_line("9").texts);
  EXPECT_EQ(at_line("9").checks.at(0).sites.at(0).line, 9);
}

TEST(Registers, LeaveRoomForEveryBlockThatTheOriginalFits) {
  const ptx::Module module = ptx::parse(kModule);
  const auto limit = [&](const char* kernel, std::uint32_t original, std::uint32_t threads) {
    return checks::register_limit(module, module.functions[module.find_function(kernel)], original, threads);
  };
  const auto most_threads = [](std::uint32_t registers) {
    return std::min(512 / ((registers + 7) / 8 * 8) * 128, 1024U);
  };
  for (std::uint32_t original = 4; original <= 255; ++original) {
    EXPECT_GE(limit("prints", original, 0), original);
    EXPECT_EQ(most_threads(limit("prints", original, 0)), most_threads(original)) << original;
  }
  EXPECT_EQ(limit("prints", 0, 0), 64);
  EXPECT_EQ(limit("prints", 32, 1024), 32);
  EXPECT_EQ(limit("bounded", 74, 0), 80);
  EXPECT_EQ(limit("cooperates", 40, 256), 40);
}

}  // namespace
}  // namespace cuvet::test
