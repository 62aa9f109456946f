#include <gmock/gmock.h>

#include "tests/rules/script.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Violation::Kind;

TEST(HostDeref, NamesTheAllocationAndTheIndex) {
  Script s;
  const Pointer offsets = s.at(4).allocate(1204, "offsets", "int*");
  s.emit(HostFault{.stack = 5, .address = offsets + 1200});
  EXPECT_THAT(s.finish(), ElementsAre("host-deref:5"));
  EXPECT_THAT(s.text(), HasSubstr("host code reads `offsets`"));
  EXPECT_THAT(s.text(), HasSubstr("index 300 of 301 ints"));
}

TEST(HostDeref, InsideACall) {
  Script s;
  const Pointer queue = s.allocate(8);
  s.emit(CallEntered{.id = 50, .api = "cudaMalloc", .stack = 5, .operation = Allocate{.out = queue, .bytes = 800}});
  s.emit(HostFault{.inside = 50, .stack = 1000, .address = queue, .write = true});
  EXPECT_THAT(s.finish(), ElementsAre("host-deref:5"));
  EXPECT_THAT(s.text(), HasSubstr("allocate into a pointer on the host"));
}

TEST(HostDeref, SilentOnTheProgramsOwnGuardPage) {
  Script s;
  s.allocate(64);
  s.emit(HostFault{.stack = 5, .address = {0x500010, 0x500000, 4096, 0, 0, MemoryKind::Reserved}});
  EXPECT_THAT(s.finish(), IsEmpty());
}

TEST(HostPointerInKernel, NamesTheArgumentAndIsAWarningWhereTheAccessGoesThrough) {
  for (const bool dropped : {true, false}) {
    Script s;
    const Pointer weight = s.at(4).heap(192, "weight", "float*");
    s.at(5).launch(s.kernel({"float*"}), {weight});
    Violation stray = s.violation(Kind::NotDeviceMemory, weight);
    stray.dropped = dropped;
    s.emit(stray);
    EXPECT_THAT(s.finish(), ElementsAre("host-pointer-in-kernel:5"));
    EXPECT_THAT(s.text(), HasSubstr("follows argument 1 (`weight`), which points into the host's heap"));
    EXPECT_EQ(s.first().severity, dropped ? Severity::Error : Severity::Warning);
  }
}

TEST(HostPointerInKernel, WithoutPtxItTakesAFault) {
  for (const int result : {kIllegalAddress, 0}) {
    Script s;
    const KernelId kernel = s.kernel({"float*"}, KernelStatus::Unchecked);
    s.at(4).launch(kernel, {s.allocate(64)});
    s.at(5).launch(kernel, {s.heap(64)});
    s.at(6).failing(result).synchronize();
    EXPECT_EQ(s.finish(),
              result != 0 ? std::vector<std::string>{"host-pointer-in-kernel:5"} : std::vector<std::string>{});
  }
}

TEST(ShallowCopy, APointerThatIsNotPatchedBeforeTheKernelFollowsIt) {
  for (const bool patched : {false, true}) {
    Script s;
    s.program.add_struct("Stock", {{"int", "items"}, {"int*", "price"}});
    const Pointer stock = s.allocate(16), mirror = s.local("mirror", "Stock"), price = s.allocate(64);
    s.at(5).carrying(8, s.heap(64)).upload(stock, mirror, 16);
    if (patched) s.at(6).carrying(0, price).upload(stock + 8, s.address_of(price), 8);
    const KernelId kernel = s.kernel({"Stock*"}, KernelStatus::Unchecked);
    s.access(kernel, 0, Access::Read, 4, 64).hops = {{8, 0}};
    s.at(7).launch(kernel, {stock});
    ASSERT_EQ(s.finish(), patched ? std::vector<std::string>{} : std::vector<std::string>{"shallow-copy:5"});
    if (patched) continue;
    EXPECT_THAT(s.text(), HasSubstr("takes `mirror.price` to the device"));
  }
}

TEST(ShallowCopy, TheHostFollowsAPointerIntoTheDeviceHeap) {
  Script s;
  const Pointer orders = s.allocate(128);
  s.launch(s.kernel({"void*"}), {orders});
  s.at(5).carrying(0, {.address = 0x900100}).download(s.heap(128), orders, 128);
  s.emit(HostFault{.stack = 6, .address = {0x900104, 0x800000, 0x800000, 0, 0, MemoryKind::Reserved}});
  EXPECT_THAT(s.finish(), ElementsAre("shallow-copy:5"));
  EXPECT_THAT(s.text(), HasSubstr("6: the host reads through it here"));
}

TEST(CopyDirection, TellsAWrongKindFromSwappedArguments) {
  Script kind, order;
  const Pointer empty = kind.allocate(64);
  kind.at(5).failing(kInvalidValue).download(empty, kind.heap(64), 64);
  EXPECT_THAT(kind.finish(), ElementsAre("copy-direction:5"));
  EXPECT_EQ(kind.first().fix, "use cudaMemcpyHostToDevice");
  const Pointer device = order.allocate(64);
  order.at(5).failing(kInvalidValue).upload(order.heap(64), device, 64);
  EXPECT_THAT(order.finish(), ElementsAre("copy-direction:5"));
  EXPECT_THAT(order.text(), HasSubstr("fix: swap the first two arguments"));
}

TEST(CopyDirection, ACopyThatTheDriverMakesAnywayIsAWarning) {
  Script s;
  const Pointer a = s.allocate(64), b = s.allocate(64), managed = s.allocate(64, "", "", MemoryKind::Managed);
  s.at(4).upload(a, managed, 64);
  s.at(5).upload(b, a, 64);
  EXPECT_THAT(s.finish(), ElementsAre("copy-direction:5"));
  EXPECT_EQ(s.first().severity, Severity::Warning);
}

TEST(AddressOfPointer, InAMemsetWithTheUninitializedReadThatFollows) {
  Script s;
  const Pointer counter = s.allocate(4, "counter", "int*");
  s.at(5).carrying(0, counter).failing(kInvalidValue).memset(s.address_of(counter), 0, 4);
  s.at(6).launch(s.kernel({"int*"}), {counter});
  s.emit(s.violation(Kind::Uninitialized, counter));
  EXPECT_THAT(s.finish(), ElementsAre("address-of-pointer:5"));
  EXPECT_EQ(s.first().fix, "pass `counter` in place of `&counter`");
}

TEST(AddressOfPointer, InAFreeALaunchAndOnTheHostSide) {
  Script s;
  const Pointer device = s.allocate(400), host = s.heap(400);
  s.at(5).carrying(0, host).upload(device, s.local("h", "float*"), 400);
  s.at(6).launch(s.kernel({"float*"}), {s.address_of(device)});
  s.emit(s.violation(Kind::NotDeviceMemory, s.address_of(device)));
  s.at(7).failing(kInvalidValue).free(s.address_of(device));
  EXPECT_THAT(s.finish(), ElementsAre("address-of-pointer:5", "address-of-pointer:6", "address-of-pointer:7"));
}

TEST(AddressOfPointer, TheValueWhereTheAddressIsDue) {
  Script s;
  const Pointer series = s.allocate(16), samples = s.allocate(800);
  s.at(5).upload(series + 8, samples, 8);
  s.at(6).failing(kInvalidValue).call("cudaMalloc", Allocate{.out = kNull, .bytes = 64});
  EXPECT_THAT(s.finish(), ElementsAre("address-of-pointer:5", "address-of-pointer:6"));
}

TEST(InvalidPointer, AFieldThatWasNeverStoredIsOneFinding) {
  Script s;
  s.program.add_struct("Series", {{"double*", "samples"}, {"int", "length"}});
  const Pointer series = s.allocate(16, "series", "Series*");
  const KernelId kernel = s.kernel({"Series*"});
  s.access(kernel, 0, Access::Write, 8).hops = {{0, 0}};
  s.launch(kernel, {series});
  Violation load = s.violation(Kind::Uninitialized, series),
            store = s.violation(Kind::NotDeviceMemory, {.address = 0xdead0000});
  load.width = 8;
  store.loaded = true;
  s.emit(load);
  s.emit(store);
  EXPECT_THAT(s.finish(), ElementsAre("invalid-pointer:99"));
  EXPECT_THAT(s.text(), HasSubstr("no copy wrote `samples`"));
}

TEST(InvalidPointer, OnlyWhereTheCallFails) {
  Script s;
  const Pointer device = s.allocate(8), junk{.address = 0x5a5a5a5a5a5a5a5a};
  s.at(4).upload(device, kNull, 0);
  s.at(5).free(kNull);
  s.emit(CallEntered{
      .id = 50, .api = "cudaMemcpy", .stack = 6, .operation = Copy{{device}, {junk}, {8}, Direction::HostToDevice}});
  s.emit(HostFault{.inside = 50, .stack = 1000, .address_known = false});
  EXPECT_THAT(s.finish(), ElementsAre("invalid-pointer:6"));
  EXPECT_THAT(s.text(), HasSubstr("crashed inside cudaMemcpy"));
}

TEST(MisalignedAccess, GivesAnOffsetThatFits) {
  Script s;
  const Pointer palette = s.allocate(4096) + 28;
  s.launch(s.kernel({"float*"}), {palette});
  Violation store = s.violation(Kind::Misaligned, palette);
  store.width = 16;
  s.emit(store);
  EXPECT_THAT(s.finish(), ElementsAre("misaligned-access:99"));
  EXPECT_THAT(s.first().fix, HasSubstr("multiple of 16 bytes, 32 here"));
}

TEST(UninitializedRead, IsNotHiddenByAnOverrunInTheSameLaunch) {
  Script s;
  const Pointer steps = s.allocate(2048);
  s.launch(s.kernel({"int*"}), {steps});
  s.emit(s.violation(Kind::Uninitialized, steps));
  s.emit(s.violation(Kind::OutOfBounds, steps, -4));
  EXPECT_THAT(s.finish(), ElementsAre("kernel-out-of-bounds:99", "uninitialized-read:99"));
}

TEST(UninitializedRead, SmallGapsMayBePaddingButATailIsNot) {
  for (const bool tail : {false, true}) {
    Script s;
    const Pointer image = s.allocate(40000);
    const KernelId scale = s.kernel({"float*"});
    s.access(scale, 0, Access::Read, 4);
    s.at(5).launch(s.kernel({"float*"}), {image});
    s.at(6).launch(scale, {image});
    Violation read = s.violation(Kind::Uninitialized, image, tail ? 39600 : 800);
    read.count = 100;
    s.emit(read);
    EXPECT_THAT(s.finish(), ElementsAre("uninitialized-read:99"));
    EXPECT_EQ(s.first().severity, tail ? Severity::Error : Severity::Warning);
  }
}

TEST(UninitializedRead, FetchingABufferThatNoKernelCanHaveReached) {
  for (const bool by_distance : {false, true}) {
    Script s;
    const Pointer used = s.allocate(64), other = s.allocate(64);
    const KernelId kernel = s.kernel({"int*", "long"});
    s.access(kernel, 0, Access::Write, 4);
    s.launch(kernel, {used, by_distance ? other.address - used.address : 16});
    s.at(5).download(s.heap(64), other, 64);
    EXPECT_EQ(s.finish(), by_distance ? std::vector<std::string>{} : std::vector<std::string>{"uninitialized-read:5"});
  }
}

TEST(UninitializedRead, AnotherRankMayHaveWrittenIt) {
  Script s;
  s.emit(ObjectLoaded{.path = "/usr/lib/libmpi.so.40"});
  const Pointer received = s.allocate(64);
  const KernelId kernel = s.kernel({"int*"});
  s.access(kernel, 0, Access::Write, 4);
  s.launch(kernel, {s.allocate(64)});
  s.download(s.heap(64), received, 64);
  EXPECT_THAT(s.finish(), IsEmpty());
}

TEST(UseAfterFree, AllUsesOfOneFreeAreOneFinding) {
  Script s;
  const Pointer table = s.at(3).allocate(200);
  s.at(4).free(table);
  s.at(5).launch(s.kernel({"int*"}), {freed(table)});
  s.emit(s.violation(Kind::Freed, freed(table)));
  s.synchronize();
  s.at(6).failing(kInvalidValue).download(s.heap(200), freed(table), 200);
  EXPECT_THAT(s.finish(), ElementsAre("use-after-free:99"));
  EXPECT_THAT(s.text(), HasSubstr("4: freed here\n3: its 200 bytes were allocated here"));
}

TEST(UseAfterFree, NamesTheReset) {
  Script s;
  const Pointer buffer = s.allocate(64);
  s.at(4).call("cudaDeviceReset", Reset{});
  s.at(5).failing(kInvalidValue).memset(freed(buffer), 0, 64);
  s.emit(ReachedExit{});
  EXPECT_THAT(s.finish(), ElementsAre("use-after-free:5"));
  EXPECT_THAT(s.text(), HasSubstr("after cudaDeviceReset destroyed it"));
}

TEST(UseAfterFree, NamesTheResetThoughTheHostHasTheAddressByNow) {
  Script s;
  const Pointer buffer = s.allocate(64);
  s.at(4).call("cudaDeviceReset", Reset{});
  const Pointer reused{buffer.address, buffer.address - 4096, 8192, 0, 0, MemoryKind::HostHeap};
  s.at(5).failing(kInvalidValue).download(s.heap(64), reused, 64);
  s.at(6).failing(kInvalidValue).free(reused);
  EXPECT_THAT(s.finish(), ElementsAre("use-after-free:5"));
}

TEST(BadFree, EachKindAndNoLeakBesides) {
  Script s;
  const Pointer twice = s.allocate(64), inner = s.allocate(64), plain = s.allocate(64);
  const Pointer pinned = s.allocate(64, "", "", MemoryKind::Pinned);
  s.at(5).failing(kInvalidValue).free(inner + 8);
  s.at(6).failing(kInvalidValue).free(pinned);
  s.at(7).failing(kInvalidValue).free(s.heap(64));
  s.at(8).free(twice);
  s.at(9).failing(kInvalidValue).free(freed(twice));
  s.emit(HostFreedCudaMemory{plain, 10});
  s.at(11).free(kNull);
  s.emit(ReachedExit{});
  EXPECT_THAT(s.finish(), ElementsAre("bad-free:5", "bad-free:6", "bad-free:7", "bad-free:9", "bad-free:10"));
}

TEST(SymbolMisuse, InBothDirections) {
  Script s;
  s.program.globals = {{"calib", 0x400000, 8, true}};
  s.program.texts[5] = {"&calib", "&wanted", "8"};
  const Pointer wanted = s.heap(8), placeholder{.address = 0x400000, .kind = MemoryKind::Global};
  s.at(5).failing(13).call("cudaMemcpyToSymbol", Copy{{.named = true}, {wanted}, {8}, Direction::HostToDevice});
  s.at(6).failing(kInvalidValue).upload(placeholder, wanted, 8);
  s.at(7).launch(s.kernel({"int*"}), {placeholder});
  s.emit(s.violation(Kind::NotDeviceMemory, placeholder));
  EXPECT_THAT(s.finish(), ElementsAre("symbol-misuse:5", "symbol-misuse:6", "symbol-misuse:7"));
  EXPECT_THAT(s.first().fix, HasSubstr("without `&`"));
}

}  // namespace
}  // namespace cuvet::test
