#include <gmock/gmock.h>

#include "tests/rules/script.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Violation::Kind;

TEST(CountNotBytes, BuffersAndCopiesOfOneSizeAreOneFinding) {
  Script s;
  const Pointer host = s.heap(8000);
  const Pointer from = s.at(27).allocate(1000, "d_from", "double*"), to = s.at(28).allocate(1000, "d_to", "double*");
  s.at(29).upload(from, host, 1000);
  s.at(31).launch(s.kernel({"double*", "double*", "int"}), {to, from, 1000});
  s.emit(s.violation(Kind::OutOfBounds, to, 1000));
  s.at(33).download(host, to, 1000);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:27"));
  EXPECT_EQ(s.first().message, "1000 is a number of doubles, but cudaMalloc takes bytes");
  EXPECT_EQ(s.first().fix, "multiply by sizeof(double), here and at lines 28, 29 and 33");
  EXPECT_THAT(s.text(), HasSubstr("`d_from` is a `double*`, so this holds 125 of the 1000 elements"));
  EXPECT_THAT(s.text(), HasSubstr("99: as a result, kernel `k1` reads past its end"));
}

TEST(CountNotBytes, NeedsNeitherDebugInformationNorKernelChecks) {
  Script s;
  const KernelId kernel = s.kernel({"float*", "int"}, KernelStatus::Unchecked);
  s.access(kernel, 0, Access::Write, 4, 4000);
  const Pointer buffer = s.at(5).allocate(1000);
  s.at(6).launch(kernel, {buffer, 1000});
  s.at(7).failing(kIllegalAddress).synchronize();
  s.at(8).failing(kIllegalAddress).free(buffer);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:5"));
}

TEST(CountNotBytes, AnIndexThatIsOffByOneIsNoWrongUnit) {
  Script s;
  const Pointer bins = s.at(5).allocate(1024, "bins", "int*");
  s.launch(s.kernel({"int*", "int"}), {bins, 1024});
  Violation once = s.violation(Kind::OutOfBounds, bins, 1024);
  once.count = 1;
  s.emit(once);
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
}

TEST(CountNotBytes, WaitsForTheCountOfAccesses) {
  Script s;
  const Pointer buffer = s.at(5).allocate(1000);
  s.at(6).launch(s.kernel({"float*", "int"}), {buffer, 1000});
  Violation overrun = s.violation(Kind::OutOfBounds, buffer, 1000);
  for (const std::uint64_t count : {1, 749}) {
    overrun.count = count;
    s.emit(overrun);
    s.at(7).call("cudaEventRecord", RecordEvent{});
  }
  s.synchronize();
  EXPECT_EQ(s.count_so_far(), 1);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:5"));
}

TEST(CountNotBytes, TheRightSizeofInTheSourceRefutesIt) {
  Script s;
  s.program.texts[5] = {"&bins", "bytes"};
  s.program.initializers["bytes"] = "(size_t)(count) * sizeof(int)";
  const Pointer bins = s.at(5).allocate(1024, "bins", "int*");
  s.at(6).launch(s.kernel({"int*", "int"}), {bins, 1024});
  s.emit(s.violation(Kind::OutOfBounds, bins, 1024));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
}

TEST(CountNotBytes, ACopyThatOverrunsTheAllocation) {
  Script s;
  const Pointer buffer = s.at(5).allocate(1000, "d", "float*");
  s.at(6).failing(kInvalidValue).upload(buffer, s.heap(4000), 4000);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:5"));
}

TEST(CountNotBytes, DynamicSharedMemory) {
  Script s;
  s.at(5).launch(s.kernel({}), {}, {8}, {512}, 512);
  Violation overrun = s.violation(Kind::OutOfBounds, {.size = 512}, 512);
  overrun.space = Space::DynamicShared;
  s.emit(overrun);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:5"));
}

// A kernel fills `produced` of 4000 bytes, and the first 1000 are fetched.
std::pair<Pointer, Pointer> fetch_a_quarter(Script& s, std::uint64_t produced, std::uint64_t host_bytes = 4000) {
  const Pointer result = s.at(5).allocate(4000), host = s.heap(host_bytes);
  const KernelId kernel = s.kernel({"float*", "int"});
  s.access(kernel, 0, Access::Write, 4);
  s.at(6).launch(kernel, {result, 1000});
  s.emit(BufferWritten{result.allocation, produced});
  s.at(7).download(host, result, 1000);
  return {host, result};
}

TEST(CountNotBytes, AResultThatIsProducedAndNeverFetched) {
  Script s;
  const Pointer result = fetch_a_quarter(s, 4000).second;
  EXPECT_EQ(s.count_so_far(), 0);
  s.at(8).free(result);
  EXPECT_EQ(s.count_so_far(), 1);
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:7"));
}

TEST(CountNotBytes, SilentOnAFilledPrefixASampleAndAChunk) {
  Script prefix, sample, chunk;
  fetch_a_quarter(prefix, 1000);
  EXPECT_THAT(prefix.finish(), IsEmpty());
  fetch_a_quarter(sample, 4000, 1000);
  EXPECT_THAT(sample.finish(), IsEmpty());
  const auto [host, result] = fetch_a_quarter(chunk, 4000);
  chunk.download(host + 1000, result + 1000, 1000);
  EXPECT_THAT(chunk.finish(), IsEmpty());
}

TEST(CountNotBytes, AShortMemsetWhoseRestIsRead) {
  Script s;
  const Pointer bins = s.allocate(1024);
  s.at(5).memset(bins, 0, 256);
  s.at(6).launch(s.kernel({"int*"}), {bins});
  s.emit(s.violation(Kind::Uninitialized, bins, 600));
  EXPECT_THAT(s.finish(), ElementsAre("count-not-bytes:5"));
}

TEST(CountNotBytes, TheSourceProvesItForABufferThatWasFilledBefore) {
  for (const bool spelled : {true, false}) {
    Script s;
    s.program.texts[4] = {"&bins", "sizeof(int) * n"};
    s.program.texts[6] = {"bins", "0", spelled ? "n" : "n / 4 * sizeof(int)"};
    const Pointer bins = s.at(4).allocate(1024, "bins", "int*");
    const KernelId kernel = s.kernel({"int*"});
    s.access(kernel, 0, Access::Atomic, 4);
    s.at(5).memset(bins, 0, 1024);
    s.at(6).memset(bins, 0, 256);
    s.at(7).launch(kernel, {bins});
    EXPECT_EQ(s.finish(), spelled ? std::vector<std::string>{"count-not-bytes:6"} : std::vector<std::string>{});
  }
}

TEST(CountNotBytes, APoolOfALibraryIsNotBlamed) {
  Script s;
  s.program.library_lines = {5};
  const Pointer pool = s.at(5).allocate(1000);
  s.at(6).launch(s.kernel({"float*", "int"}), {pool, 1000});
  s.emit(s.violation(Kind::OutOfBounds, pool, 1000));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
}

TEST(CountNotBytes, WhenDisabledTheOverrunIsStillReported) {
  Script s({"count-not-bytes", "ignored-result"});
  const Pointer buffer = s.allocate(1000);
  s.launch(s.kernel({"float*", "int"}), {buffer, 1000});
  s.emit(s.violation(Kind::OutOfBounds, buffer, 1000));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
}

TEST(WrongElementSize, ATableOfPointersSizedAsFloatsWithTheNullThatFollows) {
  Script s;
  const Pointer table = s.at(5).allocate(48, "table", "float**");
  s.at(6).launch(s.kernel({"float**"}), {table}, {12}, {96});
  Violation null = s.violation(Kind::NotDeviceMemory, kNull), overrun = s.violation(Kind::OutOfBounds, table, 48);
  null.loaded = true;
  overrun.width = 8;
  s.emit(null);
  s.emit(overrun);
  EXPECT_THAT(s.finish(), ElementsAre("wrong-element-size:5"));
  EXPECT_EQ(s.first().fix, "multiply the count by sizeof(float*)");
}

TEST(WrongElementSize, SizeofTwice) {
  Script s;
  s.program.callees[3] = {.function = "operator new(unsigned long)", .owner = Owner::System};
  const Pointer host = s.at(3).heap(6000), device = s.at(4).allocate(24000);
  s.at(5).upload(device, host, 24000);
  EXPECT_THAT(s.finish(), ElementsAre("wrong-element-size:5"));
  EXPECT_THAT(s.text(), HasSubstr("applied twice"));
}

TEST(WrongElementSize, SizeofAPointer) {
  Script s;
  s.program.texts[5] = {"&d", "sizeof(h)"};
  const Pointer device = s.at(5).allocate(8, "d", "int*");
  s.at(6).failing(kInvalidValue).upload(device, s.heap(400), 400);
  EXPECT_THAT(s.finish(), ElementsAre("wrong-element-size:5"));
  EXPECT_THAT(s.text(), HasSubstr("the size of a pointer"));
}

TEST(CopyOutOfBounds, AWrongLengthInElements) {
  Script s;
  const Pointer out = s.at(4).allocate(6000, "out", "short*");
  s.at(5).failing(kInvalidValue).download(s.heap(18000), out, 18000);
  EXPECT_THAT(s.finish(), ElementsAre("copy-out-of-bounds:5"));
  EXPECT_THAT(s.text(), HasSubstr("9000 shorts from index 0, where there are 3000"));
}

TEST(CopyOutOfBounds, AnArrayOnTheStack) {
  Script s;
  const Pointer device = s.allocate(400), array = s.local("array", "int[10]");
  s.at(5).upload(device, array, 40);
  s.at(6).upload(device, array + 4, 40);
  EXPECT_THAT(s.finish(), ElementsAre("copy-out-of-bounds:6"));
}

TEST(CopyOutOfBounds, APitchedCopyEndsWithItsLastRow) {
  for (const std::uint64_t width : {100, 101}) {
    Script s;
    s.at(5).call("cudaMemcpy2D",
                 Copy{{s.allocate(1024), 512}, {s.heap(300), 200}, {width, 2}, Direction::HostToDevice});
    EXPECT_EQ(s.finish().size(), width - 100);
  }
}

TEST(CopyOutOfBounds, NamesAByteOffsetAddedToATypedPointer) {
  Script s;
  const Pointer device = s.allocate(4096, "d", "float*");
  s.at(5).failing(kInvalidValue).upload(device + 4096, s.heap(1024), 1024);
  EXPECT_THAT(s.finish(), ElementsAre("copy-out-of-bounds:5"));
  EXPECT_THAT(s.text(), HasSubstr("a byte offset was added to a typed pointer"));
}

TEST(KernelOutOfBounds, AMissingGuardIsOneFindingForAllItsArrays) {
  Script s;
  const Pointer a = s.allocate(4444, "a", "float*"), b = s.allocate(4444, "b", "float*");
  s.at(5).launch(s.kernel({"float*", "float*", "int"}), {a, b, 1111}, {9}, {128});
  Violation other = s.violation(Kind::OutOfBounds, b, 4444);
  other.site = 1;
  other.line = 100;
  s.emit(other);
  s.emit(s.violation(Kind::OutOfBounds, a, 4444));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
  EXPECT_EQ(s.first().count, 2000000);
  EXPECT_THAT(s.text(), HasSubstr("past the end of `a`\nthe index is 1111, and it holds 1111 floats"));
  EXPECT_THAT(s.text(), HasSubstr("by thread 7 of block 3\nthe launch has 1152 threads for 1111 elements"));
}

TEST(KernelOutOfBounds, NamesAnIndexAndASizeThatOverflowed) {
  Script index, size;
  const Pointer large = index.allocate(std::uint64_t{10} << 30);
  index.launch(index.kernel({"float*"}), {large});
  index.emit(index.violation(Kind::OutOfBounds, large, std::int64_t{INT32_MIN} * 4));
  index.finish();
  EXPECT_THAT(index.text(), HasSubstr("the index overflowed 32 bits"));

  const Pointer cut = size.allocate(262144);
  size.launch(size.kernel({"float*", "int", "int"}), {cut, 65536, 16385});
  size.emit(size.violation(Kind::OutOfBounds, cut, 1 << 30));
  size.finish();
  EXPECT_THAT(size.text(), HasSubstr("cut to 32 bits"));
}

TEST(KernelOutOfBounds, NamesASharedArrayAsTheSourceDoes) {
  Script s;
  s.launch(s.kernel({}), {});
  Violation overrun = s.violation(Kind::OutOfBounds, {.size = 256}, 256);
  overrun.space = Space::Shared;
  overrun.variable = "_ZZ5shiftPfE6staged";
  s.emit(overrun);
  s.finish();
  EXPECT_THAT(s.text(), HasSubstr("past the end of `staged`\nthe index is 64, and it holds 64 elements of 4 bytes"));
}

TEST(KernelOutOfBounds, NamesASumThatLacksItsParentheses) {
  Script s;
  s.program.texts[5] = {"&d", "n + 1 * sizeof(int)"};
  const Pointer offsets = s.at(5).allocate(204, "d", "int*");
  s.at(6).launch(s.kernel({"int*", "int"}), {offsets, 200});
  s.emit(s.violation(Kind::OutOfBounds, offsets, 204));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
  EXPECT_EQ(s.first().fix, "put the sum in parentheses: (n+1) * sizeof(int)");
}

TEST(KernelOutOfBounds, NamesSharedMemoryThatWasLeftOut) {
  Script s;
  s.launch(s.kernel({}), {});
  Violation overrun = s.violation(Kind::OutOfBounds, {});
  overrun.space = Space::DynamicShared;
  s.emit(overrun);
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99"));
  EXPECT_THAT(s.text(), HasSubstr("leaves the size out"));
}

TEST(KernelOutOfBounds, AFaultThatNothingExplainsNamesEveryUnfinishedLaunch) {
  Script s;
  s.program.checked_lines = {8};
  s.at(4).launch(s.kernel({}, KernelStatus::Unchecked), {});
  s.at(5).synchronize();
  s.at(6).launch(s.kernel({}, KernelStatus::Unchecked), {});
  s.at(7).launch(s.kernel({}, KernelStatus::Unchecked), {});
  s.at(8).failing(kIllegalAddress).synchronize();
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:6"));
  EXPECT_THAT(s.text(), HasSubstr("one of 2 kernels"));
  EXPECT_THAT(s.text(), HasSubstr("7: kernel `k3` was not known to have finished"));
}

TEST(KernelOutOfBounds, TheTraceClearsLaunchesThatFinished) {
  Script s;
  s.at(6).launch(s.kernel({}, KernelStatus::Unchecked), {});
  s.at(7).launch(s.kernel({}, KernelStatus::Unchecked), {});
  s.emit(KernelRan{.call = 1, .kernel = 1, .stream = kLegacyStream, .start_ns = 1, .end_ns = 2});
  s.at(8).failing(kIllegalAddress).synchronize();
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:7"));
}

}  // namespace
}  // namespace cuvet::test
