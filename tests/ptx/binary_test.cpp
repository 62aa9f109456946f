#include <gmock/gmock.h>

#include <random>

#include "ptx/cubin.h"
#include "ptx/parser.h"
#include "tests/fuzz/exercise.h"
#include "tests/ptx/compiled.h"

namespace cuvet::ptx {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

std::string fatbin(const std::vector<std::string>& codes, const std::string& compression = "size") {
  std::vector<std::string> flags = {"-fatbin", "--compress-mode=" + compression};
  for (const std::string& code : codes) flags.push_back("-gencode=" + code);
  return compiled("small.cu", flags);
}

const std::string kBoth90 = R"(arch=compute_90,code=[sm_90,compute_90])";
const std::string kPtx80 = "arch=compute_80,code=compute_80";
const std::string kCubin90 = "arch=compute_90,code=sm_90";

TEST(Fatbin, DecompressesEachFormat) {
  using Compression = Entry::Compression;
  for (const auto& [mode, compression] :
       {std::pair{"none", Compression::None}, {"speed", Compression::Lz4}, {"size", Compression::Zstd}}) {
    const std::string image = fatbin({kBoth90}, mode);
    const Choice choice = choose(image, 90);
    EXPECT_EQ(choice.problem, "");
    EXPECT_EQ(choice.ptx->compression, compression);
    EXPECT_EQ(parse(choice.ptx->contents()).functions.at(0).name, "small");
    EXPECT_EQ(cubin_kernels(choice.cubin->contents()).at(0).name, "small");
  }
}

TEST(Fatbin, ChoosesThePtxOfWhatTheDeviceWouldRun) {
  const std::string several = fatbin({kPtx80, kBoth90, "arch=compute_90a,code=compute_90a"});
  EXPECT_EQ(choose(several, 90).ptx->architecture.name(), "sm_90");
  EXPECT_EQ(choose(several, 86).ptx->architecture.name(), "sm_80");
  EXPECT_EQ(choose(several, 100).ptx->architecture.name(), "sm_90");
  EXPECT_FALSE(choose(several, 100).cubin);
  EXPECT_EQ(choose(fatbin({"arch=compute_80,code=[sm_90,compute_80]"}), 90).problem, "");
}

TEST(Fatbin, SaysWhyNoPtxWillDo) {
  const Choice none = choose(fatbin({kCubin90}), 90);
  EXPECT_EQ(none.problem, "it has no PTX");
  EXPECT_EQ(none.fix, "-gencode arch=compute_90,code=compute_90");
  EXPECT_THAT(choose(fatbin({kBoth90}), 80).problem, HasSubstr("an sm_80 device cannot run"));
  EXPECT_EQ(choose(fatbin({kPtx80, kCubin90}), 90).problem,
            "its PTX is for sm_80, but the device runs its code for sm_90");
}

TEST(Fatbin, OpensEachKindOfImageByAddress) {
  const std::string image = fatbin({kBoth90});
  const std::string cubin = choose(image, 90).cubin->contents();
  const std::string text = hand_written_ptx();
  for (const std::string& each : {image, cubin, text}) EXPECT_EQ(open_image(each.data()).main.size(), each.size());
  EXPECT_EQ(image_kind(cubin), ImageKind::Cubin);
  EXPECT_EQ(image_kind("hello"), ImageKind::Unknown);
  EXPECT_EQ(choose(text, 90).ptx->contents(), text);

  const void* parts[] = {image.data(), image.data(), nullptr};
  struct {
    uint32_t magic, version;
    const void *data, *more;
  } wrapper = {0x466243B1, 1, image.data(), "a.cu"};
  EXPECT_EQ(open_image(&wrapper).main, image);
  EXPECT_TRUE(open_image(&wrapper).unlinked.empty());
  wrapper.version = 2;
  wrapper.more = static_cast<const void*>(parts);
  EXPECT_THAT(open_image(&wrapper).unlinked, ElementsAre(image, image));
  EXPECT_THROW(open_image(nullptr), Error);
}

TEST(Cubin, AgreesWithWhatPtxasReports) {
  const TempDir folder;
  write_file(folder / "in.ptx", ptx_of("features.cu"));
  const Outcome outcome =
      run({CUVET_NVCC, "-cubin", "-arch=sm_90a", "--resource-usage", "in.ptx"}, {.directory = folder.path()});
  const std::string cubin = read_file(folder / "in.cubin");
  EXPECT_EQ(cubin_architecture(cubin).name(), "sm_90a");
  const std::vector<CubinKernel> kernels = cubin_kernels(cubin);
  ASSERT_EQ(kernels.size(), 3);
  const CubinKernel& bounded =
      *std::find_if(kernels.begin(), kernels.end(), [](auto& each) { return each.name == "bounded"; });
  const std::string report = outcome.err.substr(outcome.err.find("Used", outcome.err.find("'bounded'")));
  EXPECT_THAT(report, testing::StartsWith("Used " + std::to_string(bounded.registers) + " registers"));
  EXPECT_EQ(bounded.shared_bytes, 400);
  EXPECT_EQ(bounded.local_bytes, 480);
  EXPECT_EQ(bounded.max_threads, 128);
  EXPECT_THAT(bounded.parameters, ElementsAre(FieldsAre(0, 1), FieldsAre(8, 8), FieldsAre(16, 9), FieldsAre(32, 8)));
}

TEST(Hostile, CutOrChangedImagesAreReadOrRefused) {
  std::mt19937 random(1);
  for (const char* mode : {"none", "speed", "size"}) {
    const std::string image = fatbin({kBoth90}, mode);
    ASSERT_TRUE(exercise_image(image));
    for (size_t size = 0; size < image.size(); ++size) ASSERT_FALSE(exercise_image(image.substr(0, size)));
    for (int round = 0; round < 3000; ++round) {
      std::string changed = image;
      for (int i = 0; i < 3; ++i)
        changed[random() % changed.size()] = static_cast<char>(random() % 2 ? 0xFF : random());
      exercise_image(changed);
    }
  }
}

}  // namespace
}  // namespace cuvet::ptx
