#include "src/kernels/kernel_catalog.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/ptx/compiled.h"

namespace cuvet {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::UnorderedElementsAre;

constexpr std::uint64_t kA = 0x7000'0000'0000;
constexpr std::uint64_t kB = 0x7100'0000'0000;

class Catalog : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    ModuleSeen module{1};
    for (const char* name : {"uses.cu", "elsewhere.cu"}) {
      const std::string image = test::compiled(name, {"-fatbin", "-arch=compute_90", "-rdc=true", GetParam()});
      module.images.emplace_back(image.begin(), image.end());
    }
    catalog_.observe(module);
  }

  const KernelSummary& summary(const std::string& symbol) {
    catalog_.observe(KernelSeen{++kernel_, 1, symbol});
    return catalog_.summary(kernel_);
  }

  // For each access of the last kernel, in a launch of one block of 64 threads: "argument: begin..end" or why not.
  std::vector<std::string> reaches(const std::vector<std::uint64_t>& words) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(words.data());
    const Launch launch{.kernel = kernel_, .block = {64}, .arguments = {bytes, bytes + words.size() * 8}};
    std::vector<std::string> texts;
    for (const KernelAccess& access : catalog_.summary(kernel_).accesses) {
      const Reach reach = catalog_.reach(launch, texts.size());
      const std::string extent = reach.end        ? std::to_string(*reach.begin) + ".." + std::to_string(*reach.end)
                                 : reach.executed ? "somewhere"
                                 : reach.never    ? "never"
                                                  : "maybe";
      const std::string from = access.variable.empty() ? std::to_string(access.argument_offset) : access.variable;
      texts.push_back((access.space == Space::DynamicShared ? "shared" : from) + ": " + extent);
    }
    return texts;
  }

  KernelCatalog catalog_;
  KernelId kernel_ = 0;
};

TEST_P(Catalog, FollowsPointersThroughStructsAndCalls) {
  const KernelSummary& nested = summary("_Z6nestedi5Table");
  EXPECT_EQ(nested.name, "nested");
  EXPECT_THAT(nested.parameter_types, ElementsAre("int", "Table"));
  EXPECT_TRUE(nested.has_ptx && nested.complete);
  ASSERT_EQ(nested.accesses.size(), 3);
  EXPECT_EQ(nested.accesses[0].value, ValueKind::Pointer);
  const KernelAccess& store = nested.accesses[2];
  EXPECT_THAT(store.hops, ElementsAre(FieldsAre(8, 16)));
  EXPECT_THAT(store.place, FieldsAre(0, 8));
  EXPECT_EQ(store.access, Access::Write);
  EXPECT_EQ(store.value, ValueKind::Float);
  EXPECT_THAT(reaches({3, 0, kA}), ElementsAre("16: 8..1024", "16: 24..32", "16: 24..32"));
}

TEST_P(Catalog, FollowsCallsIntoOtherUnitsButNotThroughPointers) {
  EXPECT_TRUE(summary("_Z6linkedPi").complete);
  EXPECT_THAT(reaches({kA}), ElementsAre("0: 8..264"));
  EXPECT_FALSE(summary("_Z8indirectPFvPiES_").complete);
}

TEST_P(Catalog, KnowsWhichPointerALaunchUses) {
  summary("_Z12offset_firstmPc");
  EXPECT_THAT(reaches({5, kA}), ElementsAre("8: 5..6"));
  summary("_Z6chosenPiS_i");
  EXPECT_THAT(reaches({kA, kB, 1}), UnorderedElementsAre("0: 0..256", "8: never"));
  EXPECT_THAT(reaches({kA, kB, 0}), UnorderedElementsAre("0: never", "8: 0..256"));
  summary("_Z7swappedPfS_i");
  EXPECT_THAT(reaches({kA, kB, 2}), UnorderedElementsAre("0: maybe", "8: 0..256"));
  summary("_Z6stagedPd");
  EXPECT_THAT(reaches({kA}), ElementsAre("shared: 8..520", "shared: 0..8", "0: 0..8"));
}

TEST_P(Catalog, ClaimsNothingThatDataOrATrapDecides) {
  summary("_Z7by_dataPKiPii");
  EXPECT_THAT(reaches({kA, kB, 0}), ElementsAre("0: 0..4", "8: somewhere", "0: 4..8", "8: maybe", "8: 0..256"));
  summary("_Z8assertedPii");
  EXPECT_THAT(reaches({kA, 10}), ElementsAre("0: 0..40"));
}

TEST_P(Catalog, TellsHowLoadedWordsAreUsed) {
  const KernelSummary& words = summary("_Z5wordsPKiS0_PKjS0_Pi");
  std::vector<int> uses(5);
  for (const KernelAccess& access : words.accesses) uses.at(access.argument_offset / 8) |= access.uses;
  EXPECT_THAT(uses, ElementsAre(kUsedAsNumber, kUsedAsTruth, kUsedAsBytes, kMoved, kUsedAsNumber));
  const Location& atomic = words.accesses.back().location;
  const std::string source = test::read_file(atomic.file);
  EXPECT_EQ(atomic.line, 1 + std::count(source.begin(), source.begin() + source.find("// the atomic"), '\n'));
}

TEST_P(Catalog, ListsAccessesToVariables) {
  const std::vector<KernelAccess>& accesses = summary("_Z7symbolsPf").accesses;
  ASSERT_THAT(reaches({kA}), ElementsAre("taps: 0..128", "depth: 12..16", "0: 0..4"));
  EXPECT_EQ(accesses[0].space, Space::Constant);
  EXPECT_EQ(accesses[1].space, Space::Global);
  EXPECT_EQ(accesses[1].uses, kUsedAsNumber);
}

TEST_P(Catalog, FindsPrintfArguments) {
  const std::vector<PrintfCall>& calls = summary("_Z6printsPKjfm").printf_calls;
  ASSERT_GE(calls.size(), 2);
  EXPECT_THAT(calls.front().formats, ElementsAre("%f %f %d\n"));
  EXPECT_THAT(calls.front().arguments,
              ElementsAre(FieldsAre(0, 4, ValueKind::Integer), FieldsAre(8, 8, ValueKind::Float),
                          FieldsAre(16, 8, ValueKind::Integer)));
  EXPECT_THAT(calls.back().arguments, ElementsAre());
  // Where the compiler has merged its two constants into one word, the call is left out.
  EXPECT_TRUE(calls.size() == 2 || (calls.size() == 3 && calls[1].arguments.size() == 2));
}

TEST_P(Catalog, HasAnAnswerWithoutPtx) {
  catalog_.observe(ModuleSeen{2, {{1, 2, 3}}});
  catalog_.observe(KernelSeen{7, 2, "_Z5otherPKd"});
  EXPECT_EQ(catalog_.name(7), "other");
  EXPECT_THAT(catalog_.summary(7).parameter_types, ElementsAre("double const*"));
  EXPECT_FALSE(catalog_.summary(7).has_ptx || catalog_.summary(0).has_ptx || summary("missing").has_ptx);
  EXPECT_FALSE(catalog_.reach({.kernel = 7}, 0).executed);
}

INSTANTIATE_TEST_SUITE_P(Builds, Catalog, testing::Values("-lineinfo", "-G"));

}  // namespace
}  // namespace cuvet
