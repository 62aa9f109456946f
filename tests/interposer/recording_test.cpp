#include <gmock/gmock.h>

#include <algorithm>

#include "tests/interposer/transcript.h"
#include "tests/support/recording.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;

std::vector<Event> events_of(const std::vector<std::string>& command, DeviceKind device) {
  return record_events({.command = command, .device = device, .rules = {"missing-sync"}, .skip_kernels = {"*"}});
}

std::vector<std::string> runtime_transcript() {
  return {
      "cudaMalloc 1000x1 -> device+0/1000",
      "cudaMallocManaged 64x1 -> managed+0/64",
      "cudaHostAlloc 256x1 -> pinned+0/256",
      "cudaMallocAsync 128x1 -> device+0/128",
      "cudaMallocPitch 40x6 -> device+0/3072",
      "cudaMemset device+0/1000 = 300 1000x1x1",
      "cudaMemset2DAsync device+0/3072 = 0 40x6x1",
      "cudaMemcpy device+8/1000 <- heap+4/4096 400x1x1",
      "cudaMemcpy host <- device+0/1000 8x1x1",
      "cudaMemcpyPeer device+0/128 <- device+0/1000 128x1x1",
      "cudaMemcpy2D heap+0/4096 <- device+0/3072 40x6x1",
      "cudaMemcpy3D device+0/3072 <- heap+0/4096 40x3x2",
      "cudaMemcpyToSymbol symbol+4/64 <- heap+0/4096 8x1x1",
      "cudaMemcpyFromSymbolAsync heap+0/4096 <- symbol+0/64 64x1x1",
      "cudaMemcpy device+0/1000 <- stack 16x1x1 [8]=heap+12/4096",
      "cudaMemcpy global <- device+0/1000 16x1x1 [8]=heap+12/4096",
      "cudaHostRegister 4096x1 -> pinned+0/4096",
      "cudaHostUnregister pinned+0/4096",
      "cudaLaunchKernel touch<<<2,32,16>>> 24 bytes [0]=managed+0/64 [16]=heap+12/4096",
      "cudaLaunchCooperativeKernel touch<<<1,8,0>>> 24 bytes [0]=device+0/1000 [16]=heap+12/4096",
      "cudaLaunchKernelExC touch<<<3,4,0>>> 24 bytes [0]=pinned+0/256",
      "cudaStreamSynchronize",
      "cudaMemsetAsync device+0/1000 = 0 4x1x1 captured",
      "cudaLaunchKernel touch<<<1,1,0>>> 24 bytes [0]=device+0/1000 captured",
      "cudaGraphLaunch",
      "cudaMemcpyAsync pinned+0/256 <- device+0/1000 256x1x1",
      "early read pinned+4/256",
      "cudaDeviceSynchronize",
      "cudaLaunchKernel touch<<<1,2000,0>>> 24 bytes [0]=device+0/1000: cudaErrorInvalidValue",
      "cudaGetLastError: cudaErrorInvalidValue",
      "cudaSetDevice: cudaErrorInvalidDevice",
      "cudaFreeAsync device+0/128",
      "cudaFreeHost pinned+0/256",
      "cudaFree managed+0/64",
      "cudaFree device+0/3072",
      "cudaFree freed-device+0/3072: cudaErrorInvalidValue",
      "fault read device+20/1000",
  };
}

struct Build {
  std::string name;
  DeviceKind device;
  std::vector<std::string> flags;
};

class Recording : public testing::TestWithParam<Build> {};

TEST_P(Recording, GivesEachRuntimeCallAsTheProgramWroteIt) {
  if (GetParam().device == DeviceKind::Gpu && !has_gpu()) GTEST_SKIP() << "no GPU";
  const auto program = compile_cuda("tests/interposer/programs/runtime_calls.cu", GetParam().flags);
  EXPECT_EQ(transcript(events_of({program}, GetParam().device)), runtime_transcript());
}

std::vector<Build> builds() {
  const std::string libraries = std::filesystem::canonical(CUVET_NVCC).parent_path().parent_path() / "lib64";
  const std::vector<std::string> shared = {"-cudart", "shared", "-Xlinker", "-rpath=" + libraries};
  const std::vector<std::string> per_thread = {"-O2", "--default-stream", "per-thread"};
  return {{"CpuStatic", DeviceKind::Cpu, {}},
          {"CpuShared", DeviceKind::Cpu, shared},
          {"CpuPerThread", DeviceKind::Cpu, per_thread},
          {"GpuStatic", DeviceKind::Gpu, {}},
          {"GpuShared", DeviceKind::Gpu, shared},
          {"GpuPerThread", DeviceKind::Gpu, per_thread},
          {"GpuStripped", DeviceKind::Gpu, {"-O2", "-Xlinker", "-s"}}};
}

INSTANTIATE_TEST_SUITE_P(, Recording, testing::ValuesIn(builds()), [](const auto& build) { return build.param.name; });

TEST(GpuRecording, CoversTheDriverApi) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const auto program = compile_cuda("tests/interposer/programs/driver_calls.cu", {"-lcuda"});
  EXPECT_THAT(transcript(events_of({program}, DeviceKind::Gpu)),
              ElementsAre("cuModuleGetFunction: CUDA_ERROR_NOT_FOUND", "cuMemAlloc 400x1 -> device+0/400",
                          "cuMemsetD32 device+0/400 = 1000 400x1x1", "cuMemMap 2097152x1 -> device+0/2097152",
                          "cuMemMap 2097152x1 -> device+0/2097152",
                          "cuMemcpyDtoD device+2097144/4194304 <- device+0/400 16x1x1",
                          "cuLaunchKernel touch<<<1,4,0>>> 8 bytes [0]=symbol+0/64",
                          "cuMemcpyDtoH stack <- symbol+0/64 4x1x1", "cuDeviceGet: CUDA_ERROR_INVALID_DEVICE",
                          "cuMemUnmap device+0/4194304", "fault write device+0/400 in cuMemAlloc"));
}

TEST(GpuRecording, TracesEachKernelThatRanBackToItsCall) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const std::vector<Event> events =
      events_of({compile_cuda("testcases/correct/graph-capture-replay.cu")}, DeviceKind::Gpu);
  std::map<CallId, CallEntered> calls;
  std::vector<KernelId> traced;
  for (const Event& event : events) {
    if (const auto* call = std::get_if<CallEntered>(&event)) calls[call->id] = *call;
    if (const auto* run = std::get_if<KernelRan>(&event)) {
      EXPECT_EQ(calls.at(run->call).api, "cudaGraphLaunch");
      EXPECT_LT(run->start_ns, run->end_ns);
      traced.push_back(run->kernel);
    }
  }
  EXPECT_THAT(traced, testing::UnorderedElementsAre(1, 2, 1, 2, 1, 2));
}

TEST(EndOfTheTrace, AddsNoWait) {
  const Outcome outcome = run_cuvet({compile_cuda("tests/interposer/programs/launches_beside_a_waiting_kernel.cu")});
  EXPECT_EQ(outcome.out, "ok\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(PreloadedKernels, RunBesideEachOther) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Outcome outcome = run_cuvet({compile_cuda("tests/interposer/programs/kernels_that_wait_for_others.cu")});
  EXPECT_EQ(outcome.out, "ok\n");
  EXPECT_THAT(outcome.err, testing::HasSubstr("2 of 2 kernels checked"));
}

TEST(PythonPrograms, CallsHaveTheScriptsLine) {
  const TempDir folder;
  const std::string library =
      compile_cuda("tests/interposer/programs/python_extension.cu", {"-shared", "-Xcompiler", "-fPIC"});
  write_file(folder / "script.py",
             "import ctypes, sys\ndef step():\n    ctypes.CDLL(sys.argv[1]).allocate()\nstep()\n");
  std::vector<std::string> lines;
  for (const Event& event : events_of({"python3", folder / "script.py", library}, DeviceKind::Cpu)) {
    const auto* stack = std::get_if<StackSeen>(&event);
    if (stack != nullptr && stack->script_line != 0) {
      lines.push_back(stack->script_file + ":" + std::to_string(stack->script_line) + " " + stack->script_function);
    }
  }
  EXPECT_THAT(lines, ElementsAre((folder / "script.py").string() + ":3 step"));
}

}  // namespace
}  // namespace cuvet::test
