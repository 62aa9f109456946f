// Seeded property tests of the address map, the host heap's table, the memo of stacks and the event ring, each against
// a plain model.

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <map>
#include <memory>
#include <random>
#include <thread>

#include "interposer/channel/rendezvous.h"
#include "interposer/channel/ring.h"
#include "interposer/memory/address_map.h"
#include "interposer/memory/host_heap.h"
#include "interposer/memory/stack_memo.h"
#include "src/run/descriptor.h"

namespace cuvet {
namespace {

using Random = std::mt19937_64;

TEST(StackMemo, RecallsEachStackThatItWasShownAndNoOther) {
  Random random(1);
  static StackMemo memo;  // it never frees, so it has to stay reachable
  std::map<std::vector<Address>, StackId> shown;
  // The slots of earlier stacks stay in it, as they do in a real one.
  std::array<Address, 40> memory{};
  const auto base = reinterpret_cast<Address>(memory.data());
  for (int step = 0; step < 20000; ++step) {
    // A return address tells the size of its function's frame, and 1 is the outermost function's.
    std::vector<Address> frames;
    std::vector<StackMemo::Slot> slots;
    for (std::size_t word = 0; frames.empty() || frames.back() != 1; word += frames.back()) {
      frames.push_back(frames.size() == 6 ? 1 : 1 + random() % 4);
      memory.at(word) = frames.back();
      slots.push_back({static_cast<std::uint32_t>(word * sizeof(Address)), frames.back()});
    }
    const Address end = base + slots.back().offset + sizeof(Address);
    const auto known = shown.find(frames);
    ASSERT_EQ(memo.recall(base, end).value_or(CallSite{}).id, known != shown.end() ? known->second : 0) << step;
    if (known == shown.end() && step % 3 == 0) {
      memo.remember(base, end, slots, {shown[frames] = step + 1});
    }
  }
  EXPECT_GT(shown.size(), 300);
}

TEST(AddressMap, AgreesWithAListOfAllocations) {
  Random random(1);
  AddressMap map;
  std::vector<Pointer> model;
  for (int step = 0; step < 20000; ++step) {
    const Address address = 0x10000 + random() % 20000;
    if (step % 4 == 0) {
      const std::uint64_t size = 1 + random() % 600;
      std::erase_if(model, [&](const Pointer& p) { return p.base < address + size && address < p.base + p.size; });
      model.push_back(map.add({address, size}));
    } else if (step % 8 == 1) {
      Pointer& victim = model[random() % model.size()];
      map.free(victim.base, victim.allocation);
      victim.freed = true;
    }
    const Pointer* expected = nullptr;
    for (const Pointer& p : model) {
      if (address - p.base <= p.size && (expected == nullptr || p.base > expected->base)) expected = &p;
    }
    const Pointer found = map.find(address).value_or(Pointer{});
    ASSERT_EQ(found.allocation, expected != nullptr ? expected->allocation : 0) << "step " << step;
    ASSERT_EQ(found.freed, expected != nullptr && expected->freed) << "step " << step;
  }
}

TEST(AddressMap, ALateFreeSparesTheAddressesNewOwner) {
  AddressMap map;
  const Pointer first = map.add({0x20000, 64});
  map.add({0x20000, 32});
  map.free(first.base, first.allocation);
  EXPECT_FALSE(map.find(0x20000).value_or(Pointer{.freed = true}).freed);
}

TEST(AddressMap, AResetFreesOnlyItsOwnContext) {
  AddressMap map;
  map.add({.base = 0x20000, .size = 64, .context = 1});
  map.add({.base = 0x30000, .size = 64, .context = 2});
  map.add({.base = 0x40000, .size = 64, .family = Family::Pool, .context = 1});
  map.free_context(1);
  const auto freed = [&](Address address) { return map.find(address).value_or(Pointer{}).freed; };
  EXPECT_TRUE(freed(0x20000));
  EXPECT_FALSE(freed(0x30000));
  EXPECT_FALSE(freed(0x40000));
}

TEST(AddressMap, ForgetsTheOldestFreedAllocations) {
  AddressMap map;
  for (Address i = 1; i <= AddressMap::kFreedKept + 1; ++i) map.free(i << 16, map.add({i << 16, 8}).allocation);
  EXPECT_FALSE(map.find(1 << 16).has_value());
  EXPECT_TRUE(map.find(2 << 16).has_value());
}

TEST(HostHeap, FindsEveryLiveBlockOfEverySizeAndNoOther) {
  static HostHeap heap;
  Random random(2);
  std::map<Address, std::uint64_t> live, dead;
  Address next = 0x7f0000000000 - 4096;
  for (StackId stack = 1; stack < 3000; ++stack) {
    const std::uint64_t size = 1 + random() % (std::uint64_t{2} << random() % 28);
    heap.add(next, size, stack);
    (stack % 3 == 0 ? dead : live)[next] = size;
    // As glibc lays blocks out.
    next += std::max<std::uint64_t>(32, (size + 23) & ~15);
  }
  for (const auto& [start, size] : dead) ASSERT_TRUE(heap.remove_small(start) || heap.remove_large(start));
  for (const auto& [start, size] : dead) {
    ASSERT_FALSE(heap.remove_small(start) || heap.remove_large(start));
    ASSERT_FALSE(heap.find(start + random() % size).has_value());
  }
  for (const auto& [start, size] : live) {
    for (const std::uint64_t offset : {std::uint64_t{0}, random() % size, size - 1, size}) {
      const Pointer found = heap.find(start + offset).value_or(Pointer{});
      ASSERT_EQ(found.base, start);
      ASSERT_EQ(found.size, size);
      ASSERT_NE(found.allocated_at % 3, 0);
    }
    ASSERT_FALSE(heap.find(start + size + 1).has_value());
  }
}

struct Ring {
  Descriptor file{RingMemory::create_file()};
  RingWriter writer{file.get(), [] { return true; }};
  RingReader reader{file.get()};
};

ModuleSeen numbered_event(std::uint32_t thread, std::uint32_t number) {
  Random random(thread * 100003 + number);
  const std::size_t size = number % 500 == 499 ? random() % (3 * RingMemory::kCapacity) : random() % 3000;
  return {thread, {wire::encode(number), Bytes(size, static_cast<std::uint8_t>(number))}};
}

TEST(EventRing, DeliversEveryEventOfEveryThreadWholeAndInOrder) {
  constexpr std::uint32_t kThreads = 4, kEvents = 1500;
  Ring ring;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&ring, thread] {
      for (std::uint32_t number = 0; number < kEvents; ++number) ring.writer.publish(numbered_event(thread, number));
    });
  }
  std::vector<std::uint32_t> received(kThreads);
  for (std::uint32_t total = 0; total < kThreads * kEvents && !ring.reader.damaged(); std::this_thread::yield()) {
    for (; const Event* event = ring.reader.next(false); ++total) {
      const auto& module = std::get<ModuleSeen>(*event);
      EXPECT_TRUE(wire::encode(module) == wire::encode(numbered_event(module.id, received.at(module.id)++)));
    }
  }
  EXPECT_EQ(ring.reader.next(true), nullptr);
  EXPECT_FALSE(ring.reader.damaged());
}

// An event whose writer is killed once its record has been started.
struct Fatal {
  struct Killer {
    std::tuple<> fields() const {
      static int calls = 0;
      if (++calls == 2) raise(SIGKILL);
      return {};
    }
    std::tuple<> fields() { return {}; }
  };
  Killer killer;
  CUVET_FIELDS(killer)
};

TEST(EventRing, KeepsWhatCameBeforeAWriterWasKilledMidEvent) {
  Ring ring;
  if (fork() == 0) {
    ring.writer.publish(Gap{"before"});
    ring.writer.publish(Fatal{});
    _exit(0);
  }
  int status = 0;
  wait(&status);
  ASSERT_EQ(status, SIGKILL);
  const Event* first = ring.reader.next(true);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(std::get<Gap>(*first).what, "before");
  EXPECT_EQ(ring.reader.next(true), nullptr);
  EXPECT_FALSE(ring.reader.damaged());
}

TEST(EventRing, NoticesAnyOverwrittenEvent) {
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    Ring ring;
    const RingMemory memory(ring.file.get());
    for (int i = 0; i < 10; ++i) ring.writer.publish(Gap{std::string(90, 'x')});
    constexpr std::size_t kRecord = 8 + 96;
    if (round % 2 == 0) {
      *memory.data(random() % (10 * kRecord)) ^= 1 + random() % 255;
    } else {
      std::fill_n(memory.data(random() % 9 * kRecord), 1 + random() % kRecord, 0);
    }
    while (const Event* event = ring.reader.next(true)) ASSERT_EQ(std::get<Gap>(*event).what, std::string(90, 'x'));
    ASSERT_TRUE(ring.reader.damaged()) << "round " << round;
  }
}

TEST(EventRing, AWriterStopsWaitingForAReaderThatIsGone) {
  const Descriptor file(RingMemory::create_file());
  RingWriter writer(file.get(), [] { return false; });
  writer.publish(ModuleSeen{1, {Bytes(2 * RingMemory::kCapacity)}});
  EXPECT_EQ(RingMemory(file.get()).control().abandoned, RingMemory::kAbandoned);
}

TEST(Wire, RefusesEveryTruncationOfAnEvent) {
  const Bytes bytes = wire::encode(
      Event(CallEntered{.api = "cudaLaunchKernel", .operation = Launch{.arguments = {1, 2}, .words = {{}}}}));
  Event event;
  for (std::size_t size = 0; size < bytes.size(); ++size)
    ASSERT_FALSE(wire::decode(std::span(bytes).first(size), event));
  ASSERT_TRUE(wire::decode(bytes, event));
  EXPECT_EQ(wire::encode(event), bytes);
}

TEST(Wire, APolicySurvivesTheEnvironment) {
  const Policy policy{.socket = "s", .secret = ~std::uint64_t{0}, .skip_kernels = {"a*", "\xff b"}};
  EXPECT_EQ(wire::encode(policy_from_text(policy_to_text(policy)).value_or(Policy{})), wire::encode(policy));
  EXPECT_FALSE(policy_from_text("junk").has_value());
}

}  // namespace
}  // namespace cuvet
