#include <gmock/gmock.h>

#include <random>

#include "tests/rules/script.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Violation::Kind;

const std::vector<std::string> kNothing;

TEST(Catalog, EachRuleHasItsPageAndACase) {
  std::string marks;
  for (const auto& file : std::filesystem::directory_iterator(CUVET_SOURCE_DIR "/testcases/mistakes")) {
    std::istringstream source(read_file(file));
    for (std::string line; std::getline(source, line);) {
      const std::size_t mark = line.find("// expect: ");
      if (mark != std::string::npos) marks += line.substr(mark) + "\n";
    }
  }
  std::string_view previous;
  for (const RuleInfo& rule : all_rules()) {
    const std::string name(rule.name), page(rule.page);
    EXPECT_LT(std::exchange(previous, rule.name), rule.name);
    EXPECT_THAT(page, testing::StartsWith("# " + name + "\n"));
    for (const char* heading : {"## Bad", "## Good", "## Stays silent", "## Limits"}) {
      EXPECT_THAT(page, HasSubstr(heading)) << name;
    }
    EXPECT_NE(marks.find("// expect: " + name + "\n"), std::string::npos) << name << " has no case of its own";
  }
}

TEST(UncheckedError, AFailedAllocationTakesInEveryUseOfItsNull) {
  Script s;
  s.at(5).failing(kOutOfMemory).allocate(-std::uint64_t{1 << 30});
  s.at(6).launch(s.kernel({"float*"}), {kNull});
  s.emit(s.violation(Kind::NotDeviceMemory, kNull));
  s.at(7).failing(kInvalidValue).download(s.heap(64), kNull + 512, 64);
  EXPECT_THAT(s.finish(), ElementsAre("unchecked-error:5"));
  EXPECT_THAT(s.text(), HasSubstr("overflowed a 32-bit int"));
}

TEST(UncheckedError, SilentWhereTheProgramLooks) {
  Script s;
  s.program.checked_lines = {4, 6};
  s.program.null_tests = {7};
  s.program.library_lines = {9};
  s.at(4).failing(kOutOfMemory).allocate(1);
  s.at(5).failing(101).call("cudaSetDevice", Other{});
  s.at(6).failing(101).call("cudaGetLastError", ReadLastError{});
  s.at(7).failing(kOutOfMemory).allocate(1);
  s.at(8).failing(600).call("cudaStreamQuery", Wait{.query = true});
  s.at(9).failing(kInvalidValue).memset(kNull, 0, 8);
  EXPECT_THAT(s.finish(), IsEmpty());
}

TEST(UncheckedError, IsCertainOnceTheErrorIsClearedUnseen) {
  Script s;
  s.at(5).failing(101).call("cudaSetDevice", Other{});
  EXPECT_EQ(s.count_so_far(), 0);
  s.at(6).failing(101).call("cudaGetLastError", ReadLastError{});
  EXPECT_EQ(s.count_so_far(), 1);
}

TEST(UncheckedError, TheWrongArchitectureIsOneFindingForAllKernels) {
  Script s;
  s.at(5).failing(209).launch(s.kernel({}), {});
  s.at(6).failing(209).launch(s.kernel({}), {});
  EXPECT_THAT(s.finish(), ElementsAre("unchecked-error:5"));
  EXPECT_THAT(s.first().fix, HasSubstr("-arch=sm_90"));
}

TEST(UncheckedError, AKernelThatTheDriverCannotFindIsTheLaunchsFailure) {
  for (const bool looks : {false, true}) {
    Script s;
    s.program.callees[5] = {.function = "__cudaGetKernel", .owner = Owner::Toolkit};
    s.program.checked_lines = {5, 7};
    s.at(5).failing(209).call("cuLibraryGetKernel", Other{});
    s.at(6).failing(400).launch(0, {});
    if (looks) s.at(7).failing(400).call("cudaGetLastError", ReadLastError{});
    ASSERT_THAT(s.finish(), ElementsAre(looks ? "launch-config:5" : "unchecked-error:5"));
    EXPECT_THAT(s.text(), HasSubstr("wrong architecture"));
  }
}

TEST(LaunchConfig, TheWrongArchitectureIsNamedUnlessTheProgramHasAnotherWay) {
  enum Next : std::uint8_t { Stops, Fetches, Uploads };
  for (const Next next : {Stops, Fetches, Uploads}) {
    Script s;
    s.program.checked_lines = {6};
    const Pointer out = s.allocate(64), host = s.heap(64);
    s.at(5).failing(209).launch(s.kernel({"int*"}), {out});
    s.at(6).failing(209).call("cudaGetLastError", ReadLastError{});
    if (next == Uploads) s.at(7).upload(out, host, 64);
    if (next != Stops) s.at(8).download(host, out, 64);
    s.free(out);
    ASSERT_EQ(s.finish(), next == Uploads ? kNothing : std::vector<std::string>{"launch-config:5"});
    if (next == Uploads) continue;
    EXPECT_EQ(s.first().severity, next == Fetches ? Severity::Error : Severity::Warning);
  }
}

TEST(UncheckedError, AFailedAssertionIsTheProgramsOwnIfItLooks) {
  for (const bool looks : {false, true}) {
    Script s;
    if (looks) s.program.checked_lines = {7};
    s.at(5).launch(s.kernel({}), {});
    s.at(6).failing(710).synchronize();
    s.at(7).failing(710).synchronize();
    s.at(8).failing(710).free(kNull);
    EXPECT_EQ(s.finish(), looks ? kNothing : std::vector<std::string>{"unchecked-error:6"});
  }
}

TEST(KernelFault, OfACheckedKernelThatRecursesIsPutDownToItsStack) {
  for (const bool recurses : {false, true}) {
    Script s;
    const KernelId kernel = s.kernel({});
    s.kernels.summaries[kernel].complete = !recurses;
    s.at(5).launch(kernel, {});
    s.at(6).failing(kIllegalAddress).synchronize();
    ASSERT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:5"));
    EXPECT_EQ(s.text().find("cudaLimitStackSize") != std::string::npos, recurses);
  }
}

TEST(IgnoredResult, CountsEachDiscardingLine) {
  Script s(std::set<std::string>{});
  s.program.checked_lines = {6};
  for (const StackId line : {5, 5, 6}) s.at(line).synchronize();
  EXPECT_THAT(s.finish(), ElementsAre("ignored-result:5"));
  EXPECT_EQ(s.first().count, 2);
}

TEST(LaunchConfig, GivesTheLimitAndAShapeThatFits) {
  const std::tuple<Dim3, Dim3, std::uint64_t, std::string> launches[] = {
      {{1}, {20, 50, 10}, 0, "20 x 50 x 10 = 10000 threads per block, but the limit is 1024"},
      {{1}, {3000}, 0, "blocks of 256 threads in a grid of 12"},
      {{256}, {4096}, 0, "swap the two"},
      {{1}, {1, 1, 128}, 0, "the limit along z is 64"},
      {{16, 0}, {16, 16}, 0, "a grid of 16 x 0 blocks"},
      {{1, 80000}, {8}, 0, "80000 blocks along y, but the limit is 65535"},
      {{1}, {32}, 65536, "cudaFuncAttributeMaxDynamicSharedMemorySize, 65536"}};
  for (const auto& [grid, block, shared, expected] : launches) {
    Script s;
    s.at(5).failing(kInvalidValue).launch(s.kernel({}), {}, grid, block, shared);
    EXPECT_THAT(s.finish(), ElementsAre("launch-config:5"));
    EXPECT_THAT(s.text(), HasSubstr(expected));
  }
}

TEST(LaunchConfig, SilentOnlyIfTheFailureIsSeenAndTheWorkIsDone) {
  for (const bool looks : {false, true}) {
    for (const bool retries : {false, true}) {
      Script s;
      s.program.checked_lines = {6};
      const KernelId kernel = s.kernel({"int"});
      s.at(5).failing(kInvalidValue).launch(kernel, {2048}, {1}, {2048});
      if (looks) s.at(6).failing(kInvalidValue).call("cudaGetLastError", ReadLastError{});
      if (retries) s.at(7).launch(kernel, {2048}, {8}, {256});
      EXPECT_EQ(s.finish(), looks && retries ? kNothing : std::vector<std::string>{"launch-config:5"});
    }
  }
}

// Sets a buffer, and has a kernel read it.
std::vector<std::string> set_and_use(Script& s, int value, const std::string& type, std::uint8_t uses = kUsedAsNumber) {
  const Pointer buffer = s.allocate(4000);
  s.at(5).memset(buffer, value, 4000);
  const KernelId kernel = s.kernel({type + "*"});
  s.access(kernel, 0, Access::Read, s.program.type_named(type)->size).uses = uses;
  s.at(6).launch(kernel, {buffer});
  return s.finish();
}

TEST(MemsetAsInt, ShowsWhatTheElementBecomes) {
  const std::tuple<int, std::string, std::string> fills[] = {{31, "int", "each `int` becomes 522133279, not 31"},
                                                             {2, "float", "each `float` becomes 9.55147e-38, not 2"},
                                                             {-2, "short", "each `short` becomes -258, not -2"},
                                                             {100000, "int", "becomes -1600085856, not 100000"}};
  for (const auto& [value, type, expected] : fills) {
    Script s;
    EXPECT_THAT(set_and_use(s, value, type), ElementsAre("memset-as-int:5"));
    EXPECT_THAT(s.text(), HasSubstr(expected));
  }
}

TEST(MemsetAsInt, SilentOnPatternsBytesAndFlags) {
  for (const int value : {0, -1, 0xff, 0x3f, 0x7f, 0x80, 0xcd, 0x3f3f3f3f}) {
    Script s;
    EXPECT_THAT(set_and_use(s, value, "int"), IsEmpty()) << value;
  }
  Script bytes, packed, flags;
  EXPECT_THAT(set_and_use(bytes, 1, "char"), IsEmpty());
  EXPECT_THAT(set_and_use(packed, 1, "unsigned", kUsedAsBytes), IsEmpty());
  EXPECT_THAT(set_and_use(flags, 1, "int", kUsedAsTruth), IsEmpty());
}

TEST(MemsetAsInt, AFieldAndAFractionNeedNoUse) {
  Script s;
  s.program.add_struct("Table", {{"int", "rows"}, {"int", "columns"}});
  s.program.texts[6] = {"gain", "0.5f", "bytes"};
  const Pointer table = s.allocate(8, "table", "Table*"), gain = s.allocate(64, "gain", "float*");
  s.at(5).memset(table + 4, 31, 4);
  s.at(6).memset(gain, 0, 64);
  EXPECT_THAT(s.finish(), ElementsAre("memset-as-int:5", "memset-as-int:6"));
}

TEST(MemsetAsInt, FetchedUnlessOverwrittenFirst) {
  for (const bool overwritten : {false, true}) {
    Script s;
    const Pointer flags = s.allocate(4000);
    const KernelId kernel = s.kernel({"int*"});
    s.access(kernel, 0, Access::Write, 4, overwritten ? std::optional(4000) : std::nullopt);
    s.at(5).memset(flags, 1, 4000);
    s.at(6).launch(kernel, {flags});
    s.at(7).download(s.heap(4000), flags, 4000);
    EXPECT_EQ(s.finish(), overwritten ? kNothing : std::vector<std::string>{"memset-as-int:5"});
  }
}

// `arguments` has i for an int, l for a long and d for a double.
std::string judge_printf(const std::string& format, std::string_view arguments) {
  Script s;
  const KernelId kernel = s.kernel({});
  PrintfCall call{.formats = {format}};
  std::uint32_t offset = 0;
  for (const char type : arguments) {
    const std::uint32_t size = type == 'i' ? 4 : 8;
    offset = (offset + size - 1) / size * size;
    call.arguments.push_back({offset, size, type == 'd' ? ValueKind::Float : ValueKind::Integer});
    offset += size;
  }
  s.kernels.summaries[kernel].printf_calls = {call};
  s.launch(kernel, {});
  return s.finish().empty() ? "fine" : "error";
}

TEST(PrintfFormat, DoesNotTakeALoadedValueForAnInteger) {
  Script s;
  const KernelId kernel = s.kernel({"double*"});
  s.kernels.summaries[kernel].printf_calls = {{.formats = {"%d"}, .arguments = {{0, 8, ValueKind::Unknown}}}};
  s.launch(kernel, {kNull});
  s.finish();
  EXPECT_THAT(s.first().fix, HasSubstr("%f (for a double)"));
}

TEST(PrintfFormat, FollowsTheLayoutOfTheArguments) {
  const std::tuple<std::string, std::string, std::string> calls[] = {{"%f x %f at %f", "iid", "error"},
                                                                     {"%u to %u", "ll", "error"},
                                                                     {"%d", "d", "error"},
                                                                     {"%lld", "i", "error"},
                                                                     {"%f", "l", "error"},
                                                                     {"%d %d", "i", "error"},
                                                                     {"%s", "i", "error"},
                                                                     {"%zu %d", "li", "error"},
                                                                     {"%d", "l", "error"},
                                                                     {"%zu %f", "ld", "fine"},
                                                                     {"%zu", "l", "fine"},
                                                                     {"%d %.2f %lu", "idl", "fine"},
                                                                     {"100%% %%d %d%%", "i", "fine"},
                                                                     {"[%*d]", "ii", "fine"},
                                                                     {"%d", "id", "fine"},

                                                                     {"50%", "", "fine"}};
  for (const auto& [format, arguments, expected] : calls) {
    EXPECT_EQ(judge_printf(format, arguments), expected) << format;
  }
}

TEST(MissingSync, AnEarlyRead) {
  Script s;
  const Pointer pinned = s.allocate(256, "pinned", "int*", MemoryKind::Pinned);
  s.emit(EarlyAccess{.copy_stack = 5, .stack = 6, .address = pinned});
  EXPECT_THAT(s.finish(), ElementsAre("missing-sync:6"));
  EXPECT_THAT(s.text(), HasSubstr("5: the copy is queued here"));
}

TEST(MissingSync, AFreeOnAnotherStreamNeedsAnOrder) {
  for (const std::string order : {"none", "event", "wait", "event recorded too early"}) {
    Script s;
    const Pointer buffer = s.allocate(64);
    if (order == "event recorded too early") s.on(10).call("cudaEventRecord", RecordEvent{7});
    s.on(10).at(5).launch(s.kernel({"int*"}), {buffer});
    if (order == "event") s.call("cudaEventRecord", RecordEvent{7});
    if (order == "wait") s.call("cudaStreamSynchronize", Wait{Wait::For::Stream});
    s.on(20).call("cudaStreamWaitEvent", StreamWaitsForEvent{7});
    s.at(6).free(buffer, Family::Pool);
    EXPECT_EQ(s.finish(), order == "event" || order == "wait" ? kNothing : std::vector<std::string>{"missing-sync:6"})
        << order;
  }
}

TEST(Leak, OneWarningPerLineAfterTheErrors) {
  Script s;
  s.program.library_lines = {4};
  s.at(4).allocate(1 << 20);
  for (int i = 0; i < 60; ++i) s.at(5).allocate(8);
  const Pointer late = s.at(6).allocate(8);
  s.at(7).memset(late, 1000, 8);
  s.emit(ReachedExit{});
  s.at(8).free(late);
  EXPECT_THAT(s.finish(), ElementsAre("memset-as-int:7", "leak:5"));
}

TEST(Leak, SilentAfterACrashAResetOrAnExitOnError) {
  Script crash, reset, error;
  for (Script* s : {&crash, &reset, &error}) s->allocate(8);
  reset.call("cudaDeviceReset", Reset{});
  error.program.checked_lines = {5};
  error.at(5).failing(kOutOfMemory).allocate(1);
  for (Script* s : {&reset, &error}) s->emit(ReachedExit{});
  for (Script* s : {&crash, &reset, &error}) EXPECT_THAT(s->finish(), IsEmpty());
}

TEST(Findings, RepeatsAreCountedAndDistinctLinesKeptInOrder) {
  Script s;
  const Pointer device = s.allocate(64), host = s.heap(65);
  for (int i = 0; i < 2000; ++i) s.at(5).failing(kInvalidValue).upload(device, host, 65);
  for (StackId line = 10; line < 510; ++line) s.at(line).failing(kInvalidValue).upload(device, host, 65);
  const std::vector<std::string> found = s.finish();
  ASSERT_EQ(found.size(), 501);
  EXPECT_EQ(s.first().count, 2000);
  EXPECT_EQ(found.back(), "copy-out-of-bounds:509");
}

TEST(Findings, AnyMixOfEventsGivesCompleteFindings) {
  std::size_t total = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
    const std::vector<std::uint64_t> sizes = {0, 1, 4, 8, 16, 1000, 4000, 8000, std::uint64_t{1} << 33};
    const std::vector<std::string> types = {"void*", "char*", "int*", "double*", "float**"};
    Script s(std::set<std::string>{});
    std::vector<Pointer> pointers = {kNull, {.address = 0x123456789}, s.heap(pick(sizes)), s.local("x", "int[4]")};
    const KernelId kernel =
        s.kernel({pick(types), "int"}, seed % 2 != 0 ? KernelStatus::Checked : KernelStatus::Unchecked);
    s.access(kernel, 0, Access::Atomic, 4, pick(sizes));
    for (int step = 0; step < 40; ++step) {
      s.at(2 + random() % 20).failing(pick(std::vector{0, 0, 0, 0, 0, kInvalidValue, step > 30 ? kIllegalAddress : 0}));
      const Pointer a = pick(pointers) + (random() % 4 == 0 ? pick(sizes) : 0), b = pick(pointers);
      switch (random() % 7) {
        case 0:
          pointers.push_back(s.allocate(pick(sizes), "p", pick(types)));
          break;
        case 1:
          s.carrying(0, pick(pointers)).copy(a, b, pick(sizes), static_cast<Direction>(random() % 6));
          break;
        case 2:
          s.memset(a, static_cast<int>(pick(sizes)), pick(sizes));
          break;
        case 3:
          s.launch(kernel, {a, pick(sizes)}, {static_cast<std::uint32_t>(pick(sizes))},
                   {static_cast<std::uint32_t>(pick(sizes))});
          break;
        case 4:
          s.emit(s.violation(static_cast<Kind>(random() % 5), a, pick(sizes)));
          break;
        case 5:
          s.emit(HostFault{.stack = 30, .address = a});
          break;
        default:
          s.free(a);
      }
    }
    total += s.finish().size();
    for (const Finding& finding : s.findings()) {
      EXPECT_FALSE(finding.message.empty() || finding.fix.empty()) << "seed " << seed << ", " << finding.rule;
    }
  }
  EXPECT_GT(total, 1000);
}

}  // namespace
}  // namespace cuvet::test
