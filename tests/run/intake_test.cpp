// The cuvet process takes any events without a crash or a hang, notices lost ones, and takes none from a stranger.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <random>

#include "interposer/channel/rendezvous.h"
#include "interposer/channel/ring.h"
#include "src/run/environment.h"
#include "src/run/reception.h"
#include "src/run/tally.h"
#include "tests/fuzz/event_stream.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Records records_of(const std::vector<Event>& events) {
  Records records;
  records.reserve(events.size());
  for (const Event& event : events) records.push_back(wire::encode(event));
  return records;
}

TEST(EventStream, OfARealRunGivesItsFindingAndSurvivesChanges) {
  const Records real = record_run({compile_cuda("docs/demo.cu")});
  ASSERT_EQ(replay(real).findings.at(0).rule, "count-not-bytes");
  std::mt19937 random(1);
  int intact = 0;
  for (int round = 0; round < 100; ++round) {
    Records changed = real;
    for (int i = 0; i < 3; ++i) {
      Bytes& record = changed[random() % changed.size()];
      record[random() % record.size()] = random() % 2 != 0 ? 0xFF : 0;
    }
    std::swap(changed[random() % changed.size()], changed[random() % changed.size()]);
    intact += replay(changed).coverage.gaps.empty() ? 1 : 0;
  }
  EXPECT_GT(intact, 20) << "too few of the changes reach the rules";
}

TEST(EventStream, SurvivesSizesOfZero) {
  const Pointer memory{.address = 1 << 20, .base = 1 << 20, .size = 64, .allocation = 1, .kind = MemoryKind::Device};
  for (const std::uint64_t rows : {0, 1, 100}) {
    const Report report =
        replay(records_of({CallEntered{.id = 1, .api = "cudaMallocPitch", .operation = Allocate{.rows = rows}},
                           CallReturned{.id = 1, .allocated = memory},
                           Violation{.kind = Violation::Kind::Uninitialized, .address = memory, .origin = memory}}));
    EXPECT_EQ(report.findings.at(0).rule, "uninitialized-read");
  }
}

TEST(EventStream, EndsInAGapAtAFlagOrKindThatIsNone) {
  const auto copy_with = [](const Pointer& word) { return CallEntered{.operation = Copy{.words = {{0, word}}}}; };
  Pointer neither_true_nor_false;
  std::memset(&neither_true_nor_false.freed, 2, 1);
  EXPECT_THAT(replay(records_of({copy_with({})})).coverage.gaps, ElementsAre());
  for (const Pointer& word : {neither_true_nor_false, Pointer{.kind = MemoryKind{99}}}) {
    EXPECT_THAT(replay(records_of({copy_with(word)})).coverage.gaps, ElementsAre(HasSubstr("overwrote")));
  }
}

// What follows the launch of a kernel on a GPU, up to the end of the process.
std::set<std::string> abandoned_before(const std::vector<Event>& rest, KernelStatus status = KernelStatus::Checked) {
  std::vector<Event> events = {ProcessStarted{}, KernelSeen{.id = 1, .name = "fill", .status = status},
                               CallEntered{.id = 1, .stream = 7, .operation = Launch{.kernel = 1}}, CallReturned{1}};
  events.insert(events.end(), rest.begin(), rest.end());
  RunResult result;
  KernelCatalog kernels;
  Tally tally(result, 0, kernels);
  for (const Event& event : events) {
    kernels.observe(event);
    tally.observe(event);
  }
  tally.finish();
  return result.abandoned_kernels;
}

TEST(Tally, ACheckedKernelThatNothingWaitedForIsAbandonedOnAGpu) {
  EXPECT_THAT(abandoned_before({}), ElementsAre("fill"));
  EXPECT_THAT(abandoned_before({}, KernelStatus::Library), ElementsAre());
  EXPECT_THAT(abandoned_before({ReachedExit{}}), ElementsAre());
  EXPECT_THAT(abandoned_before({KernelRan{.call = 1, .kernel = 1, .end_ns = 1}}), ElementsAre());
  for (const Operation& wait : std::vector<Operation>{Wait{Wait::For::Event}, Copy{}, Free{}, StreamSignalsHost{}}) {
    EXPECT_THAT(abandoned_before({CallEntered{.id = 2, .operation = wait}, CallReturned{2}}), ElementsAre());
  }
}

TEST(EventRing, NoticesALongStretchOfWipedEvents) {
  const Descriptor file(RingMemory::create_file());
  RingWriter writer(file.get(), [] { return true; });
  for (int i = 0; i < 1000; ++i) writer.publish(Gap{std::string(1000, 'x')});
  const RingMemory memory(file.get());
  std::memset(memory.data(0), 0, RingMemory::kCapacity);
  RingReader reader(file.get());
  EXPECT_EQ(reader.next(true), nullptr);
  EXPECT_TRUE(reader.damaged());
}

TEST(Privacy, TheRingAndTheCacheAreTheUsersAlone) {
  struct stat status {};
  ASSERT_EQ(fstat(Descriptor(RingMemory::create_file()).get(), &status), 0);
  EXPECT_EQ(status.st_mode & ALLPERMS, S_IRUSR | S_IWUSR);

  const TempDir folder;
  write_file(folder / "libcuvet_interposer.so", "");
  const Environment environment({.library_dir = folder.path(), .cache_dir = folder / "caches/cuvet"});
  EXPECT_EQ(std::filesystem::status(folder / "caches/cuvet").permissions(), std::filesystem::perms::owner_all);
}

TEST(Privacy, ACallerWithoutTheSecretIsTurnedAway) {
  Policy policy;
  Reception reception(policy);
  const SocketAddress address(policy.socket);
  for (const std::uint64_t secret : {policy.secret + 1, policy.secret}) {
    const Descriptor caller(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    ASSERT_EQ(connect(caller.get(), address.get(), sizeof address.address), 0);
    ASSERT_EQ(send(caller.get(), &secret, sizeof secret, 0), sizeof secret);
    EXPECT_EQ(reception.arrivals().size(), secret == policy.secret ? 1 : 0);
    signal_unreached({.socket = policy.socket, .secret = secret});
    EXPECT_EQ(reception.missed_someone(), secret == policy.secret);
  }
}

}  // namespace
}  // namespace cuvet::test
