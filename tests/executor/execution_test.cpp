// Scheduling, calls, memory and faults, on what nvcc makes of programs/kernels.cu and on PTX by hand.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <random>

#include "interposer/cpu/executor/address_space.h"
#include "tests/executor/test_device.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using cpu::LaunchResult;
using testing::Each;
using testing::HasSubstr;
using Result = cpu::Outcome;

class Compiled : public testing::TestWithParam<const char*> {
 protected:
  Compiled() { device.load({read_file(std::string(CUVET_SUITE_DIR "/") + GetParam() + ".ptx")}); }

  template <typename... Arguments>
  void run(std::string_view kernel, cpu::Launch launch, const Arguments&... arguments) {
    const LaunchResult result = device.run(kernel, launch, arguments...);
    EXPECT_EQ(result.outcome, Result::Success) << result.message;
  }

  template <typename Expected>
  static void expect_each(const Buffer<uint32_t>& values, Expected expected) {
    for (uint32_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], expected(i)) << "at " << i;
  }

  Buffer<uint32_t> words(size_t count) { return device.buffer<uint32_t>(count); }

  TestDevice device;
};

INSTANTIATE_TEST_SUITE_P(Executor, Compiled, testing::Values("optimized", "debug"),
                         [](const auto& build) { return build.param; });

TEST_P(Compiled, RunsEveryThreadOnce) {
  const auto out = words(7 * 6 * 5 * 11 * 3 * 2);
  run("positions", {.grid = {7, 6, 5}, .block = {11, 3, 2}}, out);
  expect_each(out, [](uint32_t i) { return i + 1; });
}

TEST_P(Compiled, ReconvergesAfterALoopWithSeveralExits) {
  const auto steps = words(256), masks = words(256);
  run("collatz", {.grid = {2}, .block = {128}}, steps, masks);
  expect_each(steps, [](uint32_t i) {
    uint32_t count = 0;
    for (uint64_t n = i + 1; n != 1 && (n % 2 == 0 || count <= 100); ++count) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    return count;
  });
  EXPECT_THAT(masks.values(), Each(UINT32_MAX));
}

TEST_P(Compiled, BarriersDoNotWaitForThreadsThatHaveExited) {
  const auto sums = words(40);
  run("block_sums", {.grid = {40}, .block = {256}, .dynamic_shared_bytes = 1024}, sums);
  expect_each(sums, [](uint32_t block) { return 255 * 128 + 256 * block; });
}

TEST_P(Compiled, TilesShuffleAmongThemselves) {
  const auto sums = words(128);
  run("tile_sums", {.block = {128}}, sums);
  expect_each(sums, [](uint32_t i) { return i / 8 * 64 + 28; });
}

TEST_P(Compiled, ASpinLockServesEveryThread) {
  const auto count = words(1);
  run("locked_count", {.grid = {6}, .block = {96}}, words(1), count);
  EXPECT_EQ(count[0], 6 * 96);
}

TEST_P(Compiled, ThreadsCanWaitForLaterLanesWarpsAndBlocks) {
  const auto turn = words(1);
  run("countdown", {.grid = {5}, .block = {40}}, turn);
  EXPECT_EQ(turn[0], 200);
}

TEST_P(Compiled, ACooperativeGridSynchronises) {
  const auto values = words(264 * 64);
  std::iota(values.begin(), values.end(), 0);
  const auto workspace = device.buffer<char>(cpu::kGridWorkspaceBytes);
  run("rotate_with_grid_sync", {.grid = {264}, .block = {64}, .grid_workspace = workspace.address}, values, 3);
  expect_each(values, [](uint32_t i) { return (i + 3 * 64) % (264 * 64); });
}

TEST_P(Compiled, AWaitingKernelHoldsUpNeitherOtherLaunchesNorCancellation) {
  const auto answered = words(3), ignored = words(3);
  auto first = std::async(std::launch::async, [&] { return device.run("answer", {}, answered); });
  auto second = std::async(std::launch::async, [&] { return device.run("answer", {}, ignored); });
  while (std::atomic_ref(answered[0]) == 0 || std::atomic_ref(ignored[0]) == 0) std::this_thread::yield();
  run("positions", {.grid = {100}, .block = {128}}, words(12800));
  std::atomic_ref(answered[1]).store(41);
  EXPECT_EQ(first.get().outcome, Result::Success);
  EXPECT_EQ(answered[2], 42);
  device.executor.cancel();
  EXPECT_EQ(second.get().outcome, Result::Cancelled);
}

TEST_P(Compiled, LanesRecurseToDifferentDepths) {
  const auto out = words(64);
  run("recursion", {.block = {64}}, out);
  expect_each(out, [](uint32_t i) { return i % 20 * (i % 20 + 1) / 2; });
}

TEST_P(Compiled, RecursionOverflowsUnlessTheStackIsRaised) {
  EXPECT_EQ(device.run("deep_recursion", {}, words(1), 5000).outcome, Result::StackOverflow);
  run("deep_recursion", {.stack_bytes = 256 * 1024}, words(1), 5000);
}

TEST_P(Compiled, LanesCallDifferentFunctions) {
  const auto out = words(64);
  run("function_pointers", {.block = {64}}, out);
  expect_each(out, [](uint32_t i) { return std::array{2 * i, i * i, i + 7}[i % 3]; });
  EXPECT_EQ(device.program->kernel("function_pointers")->static_shared_bytes, 256);
  EXPECT_EQ(device.program->kernel("positions")->static_shared_bytes, 0);
  EXPECT_EQ(device.run("call_address", {}, out).outcome, Result::InvalidFunction);
}

TEST_P(Compiled, GenericAddressesReachEverySpace) {
  const auto out = words(32);
  run("every_space", {.block = {32}}, out);
  expect_each(out, [](uint32_t i) { return i % 5 == 4 ? 17 : 4 * (i + i % 5); });
  EXPECT_TRUE(device.heap.empty());
}

TEST_P(Compiled, AFaultNamesItsAddressThreadAndLine) {
  const auto target = words(4);
  const cpu::Launch launch{.grid = {4}, .block = {64}};
  run("write_at", launch, target, 12);
  EXPECT_EQ(target[3], 1);
  EXPECT_EQ(device.run("write_at", launch, target, 2).outcome, Result::MisalignedAddress);
  EXPECT_EQ(device.run("write_at", launch, target, -4).outcome, Result::IllegalAddress);

  const LaunchResult result = device.run("write_at", launch, target, 16);
  EXPECT_EQ(result.outcome, Result::IllegalAddress);
  EXPECT_EQ(result.address, target.address + 16);
  EXPECT_TRUE(result.is_write);
  EXPECT_EQ(result.block.x, 2);
  EXPECT_EQ(result.thread.x, 37);
  const std::string source = read_file(result.file);
  EXPECT_EQ(result.line, 1 + std::count(source.begin(), source.begin() + source.find("// the faulting line"), '\n'));
}

TEST_P(Compiled, KernelsReachNeitherPageableNorUnmappedMemory) {
  const cpu::Launch launch{.grid = {4}, .block = {64}};
  int pageable = 0;
  EXPECT_EQ(device.run("write_at", launch, reinterpret_cast<uint64_t>(&pageable), 0).outcome, Result::IllegalAddress);
  EXPECT_EQ(pageable, 0);
  const auto target = words(4);
  run("write_at", launch, target, 0);
  device.executor.unmap(target.address, 8);
  run("write_at", launch, target, 8);
  EXPECT_EQ(device.run("write_at", launch, target, 0).outcome, Result::IllegalAddress);
}

TEST_P(Compiled, WildSharedAndLocalIndicesFault) {
  run("read_private", {}, words(1), 7, 7);
  for (const int wild : {1 << 20, -(1 << 20)}) {
    EXPECT_EQ(device.run("read_private", {}, words(1), wild, 0).outcome, Result::IllegalAddress);
    EXPECT_EQ(device.run("read_private", {}, words(1), 0, wild).outcome, Result::IllegalAddress);
  }
}

TEST_P(Compiled, PrintsAndAsserts) {
  run("report", {.block = {4}}, 4);
  EXPECT_EQ(device.printed, "0 is 0.0;2 is 1.0;");
  EXPECT_EQ(device.run("report", {.block = {4}}, 3).outcome, Result::Assert);
  EXPECT_THAT(device.printed, HasSubstr("block: [0,0,0], thread: [3,0,0] Assertion `threadIdx.x < limit` failed.\n"));
}

const std::string kHeader = ".version 8.3\n.target sm_90\n.address_size 64\n";

std::string module_with(const std::string& body, const std::string& declarations = "") {
  return kHeader + declarations +
         ".visible .entry k(.param .u64 out) { .reg .b32 %r<4>; .reg .b64 %out; .reg .pred %p;" +
         "ld.param.u64 %out, [out]; mov.u32 %r0, %tid.x;" + body + "}";
}

LaunchResult run_body(const std::string& body, const std::string& declarations = "") {
  TestDevice device;
  device.load({module_with(body, declarations)});
  return device.run("k", {.block = {64}}, 0);
}

TEST(Executor, RefusesByNameWhatAThreadReaches) {
  for (const std::string mnemonic : {"vadd.u32.u32.u32", "add.unheard_of.u32"}) {
    const LaunchResult result = run_body(mnemonic + " %r1, %r0, %r0;");
    EXPECT_EQ(result.outcome, Result::Unsupported);
    EXPECT_EQ(result.message, mnemonic + " in k");
  }
  EXPECT_EQ(run_body("call cudaLaunchDevice;", ".extern .func cudaLaunchDevice();").message,
            "call cudaLaunchDevice in k");
  EXPECT_EQ(run_body("setp.gt.u32 %p, %r0, 99; @%p barrier.cluster.arrive;").outcome, Result::Success);
}

TEST(Executor, ReportsTrapsAndBarriersThatCannotComplete) {
  EXPECT_EQ(run_body("setp.eq.u32 %p, %r0, 33; @%p trap;").outcome, Result::Trap);
  EXPECT_EQ(run_body("shr.u32 %r1, %r0, 5; bar.sync %r1, 64;").outcome, Result::Deadlock);
  EXPECT_EQ(run_body("setp.lt.u32 %p, %r0, 32; @%p bar.arrive 1, 64; @!%p bar.sync 1, 64;").outcome, Result::Success);
}

TEST(Executor, SleepsForAtLeastTheTimeAsked) {
  const std::string body =
      "mov.u32 %r1, %globaltimer_lo; mov.u32 %r3, 0;"
      "again: add.u32 %r3, %r3, 1; setp.lt.u32 %p, %r3, 3; @%p nanosleep.u32 500000; @%p bra again;"
      "mov.u32 %r2, %globaltimer_lo; sub.u32 %r2, %r2, %r1; setp.lt.u32 %p, %r2, 1000000; @%p trap;";
  EXPECT_EQ(run_body(body).outcome, Result::Success);
}

TEST(Executor, LinksModulesAndPassesRegisters) {
  const std::string library = kHeader + R"(
    .visible .global .u32 base = 40;
    .func own() { trap; }
    .visible .func (.reg .b32 sum) plus(.reg .b32 x, .param .b32 y) {
      .reg .b32 %t; ld.param.b32 %t, [y]; add.u32 sum, x, %t; ret;
    })";
  TestDevice device;
  device.load(
      {library, module_with("call own; ld.global.u32 %r1, [base]; call (%r2), plus, (%r1, 2); st.u32 [%out], %r2;",
                            ".extern .global .u32 base; .func own() { ret; }"
                            ".extern .func (.reg .b32 sum) plus(.reg .b32 x, .param .b32 y);")});
  const auto out = device.buffer<uint32_t>(1);
  EXPECT_EQ(device.run("k", {}, out).outcome, Result::Success);
  EXPECT_EQ(out[0], 42);
  EXPECT_EQ(device.program->variable("base")->size, 4);
  EXPECT_THROW(device.load({kHeader + ".extern .global .u32 gone; .global .u64 pointer = gone;"}), cpu::LoadError);
}

// Random jumps make nested, overlapping and irreducible loops, which block ordering and slot sharing must survive.
TEST(Executor, RandomControlFlowComputesWhatOneThreadWould) {
  constexpr uint32_t kBlocks = 12, kValues = 8, kFuel = 60;
  struct Node {
    uint32_t to, a, b, taken, next;
  };
  std::mt19937 random(1);
  const auto below = [&](uint32_t limit) -> uint32_t { return random() % limit; };
  const auto value = [](uint32_t index) { return "%v" + std::to_string(index); };
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Node> nodes;
    std::string body = ".reg .b32 %v<8>; mov.u32 %r1, 0;";
    for (uint32_t i = 0; i < kValues; ++i)
      body += "mad.lo.u32 " + value(i) + ", %r0, 2654435761, " + std::to_string(i) + ';';
    for (uint32_t i = 0; i < kBlocks; ++i) {
      const Node node =
          nodes.emplace_back(Node{below(kValues), below(kValues), below(kValues), below(kBlocks), below(kBlocks)});
      body += 'B' + std::to_string(i) + ": mad.lo.u32 " + value(node.to) + ',' + value(node.a) + ", 33," +
              value(node.b) + "; add.u32 %r1, %r1, 1; setp.eq.u32 %p, %r1, " + std::to_string(kFuel) +
              "; @%p bra end; setp.lt.s32 %p," + value(node.to) + ", 0; @%p bra B" + std::to_string(node.taken) +
              "; bra B" + std::to_string(node.next) + ';';
    }
    TestDevice device;
    device.load(
        {module_with(body + "end: add.u32 %r2, %v0, %v1; mad.wide.u32 %out, %r0, 4, %out; st.u32 [%out], %r2;")});
    const auto out = device.buffer<uint32_t>(32);
    ASSERT_EQ(device.run("k", {.block = {32}}, out).outcome, Result::Success);
    for (uint32_t thread = 0; thread < out.size(); ++thread) {
      std::array<uint32_t, kValues> values{};
      std::iota(values.begin(), values.end(), thread * 2654435761U);
      for (uint32_t at = 0, step = 0; step < kFuel; ++step) {
        const Node& node = nodes[at];
        values[node.to] = values[node.a] * 33 + values[node.b];
        at = static_cast<int32_t>(values[node.to]) < 0 ? node.taken : node.next;
      }
      ASSERT_EQ(out[thread], values[0] + values[1]) << body;
    }
  }
}

// Each pattern of addresses has a fast path of its own, which must fault exactly when an active lane is outside.
TEST(Executor, EveryPatternOfAddressesIsCheckedToTheByte) {
  constexpr int64_t kBytes = 1024;
  std::mt19937 random(1);
  for (const uint32_t size : {1, 2, 4, 8, 16}) {
    const std::string access = size == 16 ? "v2.b64" : 'b' + std::to_string(8 * size),
                      value = size == 16 ? "{%v, %v}" : "%v";
    std::string body =
        ".reg .b64 %v, %at; mad.wide.u32 %out, %r0, 16, %out; ld.u64 %at, [%out]; setp.ne.u64 %p, %at, 0;";
    body.append("@%p ld.")
        .append(access)
        .append(size == 16 ? " {%v, _}" : " %v")
        .append(", [%at]; @%p st.u64 [%out+8], %v;");
    body.append("@%p st.").append(access).append(" [%at], ").append(value).append(";");
    TestDevice device;
    device.load({module_with(body)});
    const auto data = device.buffer<uint8_t>(kBytes);
    const auto lanes = device.buffer<std::array<uint64_t, 2>>(32);
    for (int trial = 0; trial < 400; ++trial) {
      std::iota(data.begin(), data.end(), 0);
      const auto anywhere = [&] { return static_cast<int64_t>(random() % (kBytes / size + 2)) * size - size; };
      const std::array starts{
          anywhere(), random() % 2 == 0 ? kBytes - (15 + static_cast<int64_t>(random() % 2)) * size : anywhere()};
      const uint32_t pattern = random() % 4, active = random() % 2 == 0 ? UINT32_MAX : random();
      bool is_inside = true;
      for (uint32_t lane = 0; lane < 32; ++lane) {
        const int64_t offset =
            std::array{starts[0], starts[lane / 16], starts[lane / 16] + lane % 16 * size, anywhere()}[pattern];
        lanes[lane] = {(active >> lane & 1) != 0 ? data.address + offset : 0};
        is_inside &= lanes[lane][0] == 0 || (offset >= 0 && offset < kBytes);
      }
      ASSERT_EQ(device.run("k", {.block = {32}}, lanes).outcome, is_inside ? Result::Success : Result::IllegalAddress);
      for (const auto& [address, loaded] : lanes)
        ASSERT_TRUE(!is_inside || static_cast<uint8_t>(loaded) == static_cast<uint8_t>(address));
    }
  }
}

TEST(AddressSpace, AgreesWithAMapOfEveryByte) {
  constexpr size_t kSize = 64;
  std::array<std::byte, 2 * kSize> bytes{};
  std::array<std::byte*, kSize> expected{};
  cpu::AddressSpace space;
  std::mt19937 random(1);
  for (int step = 0; step < 2000; ++step) {
    const size_t begin = random() % kSize, size = random() % (kSize - begin + 1);
    std::byte* const kept = random() % 3 == 0 ? nullptr : &bytes[begin + random() % 2 * kSize];
    if (kept) {
      space.map({begin, size, kept});
    } else {
      space.unmap(begin, size);
    }
    for (size_t i = 0; i < size; ++i) expected[begin + i] = kept ? kept + i : nullptr;
    for (size_t address = 0; address < kSize; ++address) {
      const cpu::Span span = space.find(address);
      ASSERT_EQ(span.holds(address) ? span.at(address) : nullptr, expected[address]);
      const bool continues = address > 0 && expected[address - 1] && expected[address - 1] + 1 == expected[address];
      ASSERT_EQ(span.holds(address - 1), continues);
    }
  }
}

}  // namespace
}  // namespace cuvet::test
