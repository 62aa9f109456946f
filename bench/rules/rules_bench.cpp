// The processor time and the memory that the rules take for each call, on runs far longer than usual.

#include <fmt/core.h>
#include <malloc.h>

#include <cstring>
#include <ctime>
#include <functional>

#include "tests/rules/script.h"

namespace {

using namespace cuvet;
using test::Script;

// Sends the same events again and again, as the intake does, so that building them is not what is timed.
class Repeater {
 public:
  Repeater(Script& script, const std::string& api, StackId stack, Operation operation, int result = 0)
      : script_(script),
        entered_(CallEntered{.api = api, .stack = stack, .operation = std::move(operation)}),
        returned_(CallReturned{.result = result}) {}

  CallEntered& entered() { return std::get<CallEntered>(entered_); }
  CallReturned& returned() { return std::get<CallReturned>(returned_); }

  void send() {
    static CallId calls = 1000;
    entered().id = returned().id = ++calls;
    script_.emit(entered_);
    script_.emit(returned_);
  }

 private:
  Script& script_;
  Event entered_, returned_;
};

void launches(Script& script, std::uint64_t count) {
  const Pointer a = script.allocate(4096), b = script.allocate(4096);
  const KernelId kernel = script.kernel({"float*", "float*", "int"});
  Repeater launch(script, "cudaLaunchKernel", 5, Launch{kernel, {4}, {256}, 0, false, Bytes(24), {{0, a}, {8, b}}});
  for (std::uint64_t i = 0; i < count; ++i) {
    std::memcpy(&std::get<Launch>(launch.entered().operation).arguments[16], &i, sizeof i);
    launch.send();
  }
}

void copies(Script& script, std::uint64_t count) {
  const Pointer device = script.allocate(256), host = script.heap(256);
  Repeater up(script, "cudaMemcpy", 5, Copy{{device}, {host}, {64}, Direction::HostToDevice});
  Repeater down(script, "cudaMemcpy", 6, Copy{{host}, {device}, {256}, Direction::DeviceToHost});
  for (std::uint64_t i = 0; i < count; ++i) (i % 2 == 0 ? up : down).send();
}

Pointer nth_allocation(std::uint64_t n) { return {n * 512, n * 512, 64, n, 5, MemoryKind::Device}; }

void live_allocations(Script& script, std::uint64_t count) {
  Repeater allocate(script, "cudaMalloc", 5, Allocate{.bytes = 64});
  for (std::uint64_t i = 1; i <= count; ++i) {
    std::get<Allocate>(allocate.entered().operation).out = {.address = 8 * i, .kind = MemoryKind::HostHeap};
    allocate.returned().allocated = nth_allocation(i);
    allocate.send();
  }
  script.emit(ReachedExit{});
}

void allocations_and_frees(Script& script, std::uint64_t count) {
  Repeater allocate(script, "cudaMalloc", 5, Allocate{.out = {.address = 8, .kind = MemoryKind::Stack}, .bytes = 64});
  Repeater free(script, "cudaFree", 6, Free{});
  for (std::uint64_t i = 1; i <= count / 2; ++i) {
    allocate.returned().allocated = std::get<Free>(free.entered().operation).pointer = nth_allocation(i);
    allocate.send();
    free.send();
  }
}

void overlong_copies(Script& script, std::uint64_t count, std::uint64_t lines) {
  Repeater copy(script, "cudaMemcpy", 5, Copy{{script.allocate(64)}, {script.heap(65)}, {65}, Direction::HostToDevice},
                test::kInvalidValue);
  for (std::uint64_t i = 0; i < count; ++i) {
    copy.entered().stack = 5 + i % lines;
    copy.send();
  }
}

void overrunning_launches(Script& script, std::uint64_t count) {
  const Pointer buffer = script.allocate(4444);
  const KernelId kernel = script.kernel({"float*"});
  script.launch(kernel, {buffer});
  const Event violation = script.violation(Violation::Kind::OutOfBounds, buffer, 4444);
  Repeater launch(script, "cudaLaunchKernel", 5, Launch{kernel, {9}, {128}, 0, false, Bytes(8), {{0, buffer}}});
  for (std::uint64_t i = 0; i < count; ++i) {
    script.emit(violation);
    launch.send();
  }
}

void measure(std::string_view name, std::uint64_t count, const std::function<void(Script&, std::uint64_t)>& work) {
  const auto in_use = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  Script script;
  const double before = in_use();
  const std::clock_t start = std::clock();
  work(script, count);
  const std::size_t findings = script.finish().size();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("| {} | {} | {:.0f} | {:.1f} | {} |\n", name, count, seconds * 1e9 / static_cast<double>(count),
             (in_use() - before) / 1e6, findings);
}

}  // namespace

int main() {
  fmt::print("| Work | Calls | ns each | MB kept | Findings |\n|---|---|---|---|---|\n");
  measure("Launches", 10'000'000, launches);
  measure("Copies", 10'000'000, copies);
  measure("Allocations and frees", 10'000'000, allocations_and_frees);
  measure("Live allocations", 1'000'000, live_allocations);
  measure("One bad copy, repeated", 1'000'000, [](Script& s, std::uint64_t count) { overlong_copies(s, count, 1); });
  measure("One bad launch, repeated", 1'000'000, overrunning_launches);
  measure("Distinct bad copies", 10'000, [](Script& s, std::uint64_t count) { overlong_copies(s, count, count); });
}
