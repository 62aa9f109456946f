// Whole programs, on the GPU if there is one and on the CPU device otherwise.

#include <gmock/gmock.h>

#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kFound = 66;

Outcome run_bad_access(const char* which) {
  return run_cuvet({compile_cuda("tests/checks/programs/bad_accesses.cu"), which});
}

TEST(Matrix, HasEveryBadAccessFoundAndEveryGoodOnePassed) {
  const Outcome outcome = run(
      {CUVET_SOURCE_DIR "/testcases/matrix/tabulate.py", CUVET_COMMAND, compile_cuda("testcases/matrix/matrix.cu")});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST(Matrix, KeepsItsOriginsThroughTheCallsOfADebugBuild) {
  const Outcome outcome =
      run({std::string(CUVET_SOURCE_DIR) + "/testcases/matrix/tabulate.py", CUVET_COMMAND,
           compile_cuda("testcases/matrix/matrix.cu", {"-G", "-arch=sm_90"}), "--actions", "atomic"});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST(CorrectProgram, CannotTell) {
  const Outcome outcome =
      run_cuvet({compile_cuda("tests/checks/programs/behaviour.cu", {"-std=c++17", "-arch=sm_90"})});
  EXPECT_EQ(outcome.out, "ok\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(BadAccess, ByAMillionThreadsIsOneFinding) {
  const Outcome outcome = run_bad_access("flood");
  EXPECT_EQ(outcome.out, "cudaSuccess\n");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("cuvet: 1 error"), HasSubstr("1048576")));
}

TEST(BadAccess, ThatALoopWaitsForEndsTheLaunch) {
  const Outcome outcome = run_bad_access("search");
  EXPECT_EQ(outcome.out, "cudaErrorLaunchFailure\n");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("error[kernel-out-of-bounds]"), HasSubstr("cuvet: 1 error")));
}

TEST(BadAccess, ToASharedArrayIsFoundInTheFunctionThatItIsPassedTo) {
  EXPECT_THAT(run_bad_access("callee").err, HasSubstr("error[kernel-out-of-bounds]"));
}

TEST(BadAccess, InAGraphIsJudgedByTheMemoryOfItsLaunch) {
  EXPECT_THAT(run_bad_access("graph").err, HasSubstr("error[use-after-free]"));
  EXPECT_THAT(run_bad_access("replayed").err, HasSubstr("error[use-after-free]"));
}

TEST(BadAccess, InASkippedKernelIsNotReported) {
  const Outcome outcome =
      run_cuvet({"--skip-kernel", "pass_*", compile_cuda("tests/checks/programs/bad_accesses.cu"), "callee"});
  EXPECT_THAT(outcome.err, AllOf(Not(HasSubstr("error[")), HasSubstr("1 filtered out")));
}

TEST(LoadedPtx, IsChecked) {
  if (!has_gpu()) GTEST_SKIP() << "the driver API needs a GPU";
  const std::string program = compile_cuda("tests/checks/programs/driver_api.cu", {"-lcuda"});
  for (const auto& [threads, status] : {std::pair("8", 0), std::pair("9", kFound)}) {
    const Outcome outcome = run_cuvet({program, threads});
    EXPECT_EQ(outcome.out, "ok\n");
    EXPECT_EQ(outcome.status, status) << outcome.err;
  }
}

}  // namespace
}  // namespace cuvet::test
