#include <gmock/gmock.h>

#include <csignal>
#include <random>

#include "interposer/cpu/device/range_allocator.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<std::string>;

constexpr int kCuvetFailed = 125;
constexpr const char* kLibraries = CUVET_TOOLKIT_DIR "/lib";

std::string build(const std::string& file, Words flags = {}) {
  flags.insert(flags.end(), {"-std=c++17", "-arch=sm_90"});
  return compile_cuda("tests/cpu_device/programs/" + file, flags);
}

std::string edges() {
  return compile_cuda("tests/cpu_device/programs/edges.cu", {"-gencode", "arch=compute_90a,code=compute_90a"});
}

// These programs misuse CUDA on purpose, so findings are beside the point.
Outcome on_cpu(Words command, const RunOptions& options = {}) {
  command.insert(command.begin(), {"--device", "cpu", "--fail-on", "never"});
  return run_cuvet(command, options);
}

void expect_output(const Outcome& outcome, const std::string& output) {
  EXPECT_EQ(outcome.out, output) << outcome.err;
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

void expect_refusal(const Words& command, const ::testing::Matcher<std::string>& message) {
  Words allowed{"--allow-unchecked"};
  allowed.insert(allowed.end(), command.begin(), command.end());
  const Outcome outcome = on_cpu(allowed);
  EXPECT_EQ(outcome.status, kCuvetFailed);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("the CPU device cannot run"), message));
  EXPECT_THAT(outcome.out, Not(HasSubstr("passed")));
}

class Behaviour : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string program() { return build(GetParam() + std::string(".cu")); }
};

TEST_P(Behaviour, HoldsOnTheCpuDevice) { expect_output(on_cpu({program()}), "ok\n"); }

TEST_P(Behaviour, HoldsOnAGpuWithAndWithoutCuvet) {
  if (!has_gpu()) GTEST_SKIP() << "needs a GPU";
  expect_output(run({program()}), "ok\n");
  EXPECT_EQ(run_cuvet({"--device", "gpu", program()}).out, "ok\n");
}

INSTANTIATE_TEST_SUITE_P(Runtime, Behaviour, ::testing::Values("memory", "streams", "graphs", "kernels"),
                         [](const auto& test) { return test.param; });

TEST(Takeover, SharedRuntimeWithPerThreadStreamsAndDeviceDebugging) {
  const std::string program = build("streams.cu", {"-cudart", "shared", "--default-stream", "per-thread", "-G"});
  expect_output(on_cpu({program}, {.environment = {{"LD_LIBRARY_PATH", kLibraries}}}), "ok\n");
}

TEST(Takeover, SeparateCompilationUnderAddressSanitizer) {
  const TempDir folder;
  const std::string second = folder / "second.o";
  std::filesystem::copy(build("two_units.cu", {"-dc", "-DSECOND_UNIT"}), second);
  const std::string first = folder / "first.o";
  std::filesystem::copy(build("two_units.cu", {"-dc"}), first);
  const std::string program = folder / "program";
  ASSERT_EQ(run({CUVET_NVCC, "-arch=sm_90", "-Xcompiler", "-fsanitize=address", first, second, "-o", program}).status,
            0);
  expect_output(on_cpu({program}), "ok\n");
}

std::string library() { return build("library.cu", {"-shared", "-Xcompiler", "-fPIC,-fno-gnu-unique"}); }

TEST(Takeover, LinkedLibrary) {
  const std::string program = build("library_user.cpp", {"-cudart", "none", "-Xlinker", "--no-as-needed," + library()});
  expect_output(on_cpu({program}), "2\nleft at 3\n");
}

TEST(Takeover, LibraryThatIsOpenedTwice) {
  expect_output(on_cpu({build("library_user.cpp", {"-cudart", "none"}), library()}), "2\nleft at 3\n2\nleft at 3\n");
}

TEST(Device, HoldsAKernelsOutputUntilTheHostWaits) {
  expect_output(on_cpu({edges(), "kernel"}), "from the host\nfrom the kernel\npassed intact\n");
}

TEST(Device, HonoursLaunchBlocking) {
  expect_output(on_cpu({edges(), "kernel"}, {.environment = {{"CUDA_LAUNCH_BLOCKING", "1"}}}),
                "from the kernel\nfrom the host\npassed intact\n");
}

TEST(Device, MemoryFaultsOnTheHost) { EXPECT_EQ(on_cpu({edges(), "dereference"}).status, 128 + SIGSEGV); }

TEST(Device, FreedManagedMemoryFaultsOnTheHost) {
  const Outcome outcome = on_cpu({edges(), "freed"});
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  EXPECT_THAT(outcome.err, HasSubstr("use-after-free"));
}

TEST(Device, BadHostPointerFaultsInsideTheCall) {
  const Outcome outcome = on_cpu({edges(), "source"});
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  EXPECT_THAT(outcome.err, HasSubstr("cudaMemcpyAsync"));
}

TEST(Device, UncheckedKernelCannotWriteToTheHost) {
  expect_output(on_cpu({"--skip-kernel", "wild", edges(), "wild"}), "passed intact\n");
}

TEST(Device, FaultThatNobodyWaitedForIsNoCleanPass) {
  for (const char* ending : {"trap-and-return", "trap-and-reset"}) {
    const Outcome outcome = on_cpu({edges(), ending});
    EXPECT_EQ(outcome.status, kCuvetFailed) << ending;
    EXPECT_THAT(outcome.err, HasSubstr("a kernel stopped early with cudaErrorLaunchFailure"));
  }
}

TEST(Device, KernelThatIsCutShortIsNoCleanPass) {
  const Outcome outcome = on_cpu({edges(), "launch-and-_exit", "0"});
  EXPECT_EQ(outcome.status, kCuvetFailed);
  EXPECT_THAT(outcome.err, HasSubstr("a process ended before kernel `endless` did"));
  EXPECT_EQ(on_cpu({edges(), "launch-and-_exit", "3"}).status, 3);
  expect_output(on_cpu({edges(), "wait-and-_exit"}), "from the kernel\n");
}

TEST(Refusal, NamesTheInstructionAndKernel) {
  expect_refusal({edges(), "instruction"}, AllOf(HasSubstr("wgmma.fence"), HasSubstr("tensor()")));
}

TEST(Refusal, NamesTheRuntimeCall) { expect_refusal({edges(), "runtime"}, HasSubstr("cudaIpcGetMemHandle")); }

TEST(Refusal, NamesTheDriverCall) {
  expect_refusal({edges(), "driver"}, HasSubstr("cuInit, a call of the driver API"));
}

TEST(Refusal, NamesTheVendorsCall) {
  const std::string cublas = std::string(kLibraries) + "/libcublas.so";
  if (!std::filesystem::exists(cublas)) GTEST_SKIP() << "needs cuBLAS";
  expect_refusal({edges(), "vendor", cublas}, HasSubstr("cublasCreate"));
}

TEST(Refusal, StrippedStaticRuntime) {
  const TempDir folder;
  ASSERT_EQ(run({"strip", edges(), "-o", folder / "stripped"}).status, 0);
  expect_refusal({folder / "stripped", "kernel"}, HasSubstr("-cudart shared"));
}

TEST(Refusal, NoPtx) {
  const std::string program =
      compile_cuda("tests/cpu_device/programs/edges.cu", {"-gencode", "arch=compute_90a,code=sm_90a"});
  expect_refusal({program, "kernel"}, AllOf(HasSubstr("greet()"), HasSubstr("code=compute_90")));
}

TEST(RangeAllocator, NeverOverlapsAndJoinsAllAgain) {
  constexpr Address kStart = 4096;
  constexpr std::size_t kSize = 2000;
  std::mt19937 random(1);
  cpu::RangeAllocator allocator;
  allocator.give(kStart, kSize);
  std::map<Address, std::size_t> taken;
  for (int step = 0; step < 5000; ++step) {
    const std::size_t size = random() % 100 + 1;
    if (const auto start = allocator.take(size)) {
      const auto block = taken.emplace(*start, size).first;
      ASSERT_GE(*start, block == taken.begin() ? kStart : std::prev(block)->first + std::prev(block)->second);
      ASSERT_LE(*start + size, std::next(block) == taken.end() ? kStart + kSize : std::next(block)->first);
    } else {
      const auto block = taken.extract(std::next(taken.begin(), static_cast<int>(random() % taken.size())));
      allocator.give(block.key(), block.mapped());
    }
  }
  for (const auto& [start, size] : taken) allocator.give(start, size);
  EXPECT_EQ(allocator.take(kSize), kStart);
}

TEST(RangeAllocator, DoesNotJoinAcrossABoundary) {
  cpu::RangeAllocator allocator(100);
  allocator.give(150, 50);
  EXPECT_EQ(allocator.give(200, 30), 30);
  EXPECT_EQ(allocator.give(100, 50), 100);
  EXPECT_EQ(allocator.take(101), std::nullopt);
}

}  // namespace
}  // namespace cuvet::test
