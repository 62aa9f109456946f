// Programs that share their process with other tools. They run on a GPU if there is one, and else on the CPU device.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

constexpr const char* kLibraries = CUVET_TOOLKIT_DIR "/lib";

struct Checked : Outcome {
  Words rules;
  int kernels = 0;
};

Checked check(Words command, const Variables& environment = {}) {
  const TempDir folder;
  command.insert(command.begin(), {"--json", folder / "report.json"});
  Checked checked{run_cuvet(command, {.environment = environment})};
  const auto report = nlohmann::json::parse(read_file(folder / "report.json"));
  for (const auto& finding : report["findings"]) checked.rules.push_back(finding["rule"]);
  checked.kernels = report["coverage"]["kernels_checked"];
  return checked;
}

std::string build(const std::string& file, Words flags = {}) {
  flags.insert(flags.end(), {"-g", "-lineinfo"});
  return compile_cuda("tests/neighbours/programs/" + file, flags);
}

struct Neighbour {
  std::string name;
  Words flags;
  Variables environment;
};

// The driver maps memory into the gap that AddressSanitizer would protect.
Neighbour sanitizer() {
  return {"AddressSanitizer", {"-Xcompiler", "-fsanitize=address"}, {{"ASAN_OPTIONS", "protect_shadow_gap=0"}}};
}

class Beside : public ::testing::TestWithParam<Neighbour> {
 protected:
  static Checked squares(const std::string& mistake) {
    return check({build("squares.cu", GetParam().flags), mistake}, GetParam().environment);
  }
};

TEST_P(Beside, ACorrectProgramPasses) {
  const Checked run = squares("none");
  EXPECT_EQ(run.out, "3969\n");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.rules, IsEmpty());
  EXPECT_EQ(run.kernels, 1);
}

TEST_P(Beside, TheHostHeapIsTracked) {
  const Checked run = squares("host-pointer");
  EXPECT_THAT(run.rules, ElementsAre("host-pointer-in-kernel"));
  EXPECT_THAT(run.err, HasSubstr("squares.cu:11"));
}

TEST_P(Beside, AFaultIsExplained) { EXPECT_THAT(squares("dereference").rules, ElementsAre("host-deref")); }

INSTANTIATE_TEST_SUITE_P(, Beside,
                         ::testing::Values(sanitizer(),
                                           Neighbour{"Jemalloc", {"-Xlinker", "--no-as-needed,-l:libjemalloc.so.2"}},
                                           Neighbour{"PreloadedJemalloc", {}, {{"LD_PRELOAD", "libjemalloc.so.2"}}}),
                         [](const auto& test) { return test.param.name; });

TEST(AddressSanitizer, StillFindsItsOwnMistakes) {
  const Checked run = check({build("squares.cu", sanitizer().flags), "host-overrun"}, sanitizer().environment);
  EXPECT_THAT(run.err, HasSubstr("AddressSanitizer: heap-buffer-overflow"));
  EXPECT_EQ(run.status, 1);
}

TEST(Preload, StillSeesTheProgramsAllocations) {
  const std::string preload =
      build("wrapped_malloc.cu", {"-shared", "-cudart", "none", "-x", "c++", "-Xcompiler", "-fPIC"});
  const Checked run = check({"sh", "-c", "LD_PRELOAD=$LD_PRELOAD:$0 $1", preload, build("squares.cu")});
  EXPECT_EQ(run.out, "seen\n3969\n");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.kernels, 1);
}

TEST(AnotherProcess, OpensMemoryByItsHandle) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  const Checked run = check({build("lends_memory.cu")});
  EXPECT_EQ(run.out, "42\n");
  EXPECT_EQ(run.status, 0) << run.err;
}

std::string with_nvrtc(Words flags = {}) {
  flags.insert(flags.end(),
               {"-Xlinker", std::string("-rpath=") + kLibraries + ",-L" + kLibraries + ",-l:libnvrtc.so.13"});
  return build("compiled_at_run_time.cu", flags);
}

// The CPU device refuses NVRTC, so this loads the interposer alone.
TEST(Nvrtc, IsReachedFromAProgramAndFromAPlugIn) {
  const RunOptions hooked = {.environment = {{"LD_PRELOAD", CUVET_INTERPOSER}}};
  EXPECT_EQ(run({with_nvrtc(), "0"}, hooked).out, "ELF\n");
  const std::string script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).compile()";
  EXPECT_EQ(run({"python3", "-c", script, with_nvrtc({"-shared", "-Xcompiler", "-fPIC"})}, hooked).out, "ELF\n");
}

TEST(Nvrtc, ItsCubinsAreChecked) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  const Variables no_cache = {{"XDG_CACHE_HOME", "/proc/none"}};
  const Checked correct = check({with_nvrtc(), "64"}, no_cache);
  EXPECT_EQ(correct.status, 0) << correct.err;
  EXPECT_EQ(correct.kernels, 1);
  for (const char* route : {"dlsym", "linker", "lto"}) {
    const Checked overrun = check({with_nvrtc(), "65", route}, no_cache);
    EXPECT_THAT(overrun.rules, ElementsAre("kernel-out-of-bounds")) << route;
    EXPECT_EQ(overrun.kernels, 1) << route;
  }
}

TEST(Cublas, FindsZerosWhereNothingWasWritten) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  const Outcome outcome = run_cuvet({build("blas_client.cu", {"-lcublas"})});
  EXPECT_EQ(outcome.out, "2080 0x1.000007fa5c3b7p+0\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace cuvet::test
