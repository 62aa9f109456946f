// Holds the executor to what an H100 gave: gpu_answers.txt from forms/record.cpp, and
// the output of two programs.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <sstream>

#include "interposer/cpu/executor/floats.h"
#include "tests/executor/forms/forms.h"
#include "tests/executor/test_device.h"
#include "tests/support/support.h"

namespace cuvet::test {
namespace {

const std::string kFolder = CUVET_SOURCE_DIR "/tests/executor/";

// Each line is a name and its numbers.
template <typename T>
std::map<std::string, std::vector<T>> parse_rows(const std::string& text) {
  std::map<std::string, std::vector<T>> rows;
  std::istringstream lines(text);
  for (std::string line, name; std::getline(lines, line);) {
    std::istringstream words(line);
    words >> name >> std::hex;
    for (T value{}; words >> value;) rows[name].push_back(value);
  }
  return rows;
}

// The one or two numbers in a form's result.
std::array<double, 2> numbers_in(uint64_t result, const std::string& type) {
  if (type == "f64") return {std::bit_cast<double>(result)};
  if (type == "f32") return {std::bit_cast<float>(static_cast<uint32_t>(result))};
  const auto widen = type.starts_with("bf16") ? cpu::Bfloat16::widen : cpu::Half::widen;
  if (!type.ends_with("x2")) return {widen(result >> 32)};
  return {widen(result), widen(result >> 16)};
}

bool is_close(double ours, double gpus, Tolerance tolerance) {
  if (!std::isfinite(gpus)) return ours == gpus || (std::isnan(ours) && std::isnan(gpus));
  return std::abs(ours - gpus) <= std::max(tolerance.absolute, tolerance.relative * std::abs(gpus));
}

void expect_same(const Form& form, const std::vector<uint64_t>& ours, const std::vector<uint64_t>& gpus) {
  ASSERT_EQ(ours.size(), gpus.size()) << form.name << " has no recorded answer";
  if (!form.is_approximate()) {
    EXPECT_EQ(ours, gpus) << form.name;
    return;
  }
  for (size_t i = 0; i < ours.size(); ++i) {
    for (const size_t part : {0, 1}) {
      const double our = numbers_in(ours[i], form.result_type)[part], gpu = numbers_in(gpus[i], form.result_type)[part];
      ASSERT_TRUE(is_close(our, gpu, form.tolerance)) << form.name << " gives " << our << " for the GPU's " << gpu;
    }
  }
}

class Forms : public testing::TestWithParam<cpu::VectorLevel> {
 protected:
  ~Forms() override { cpu::vector_level() = best_; }

  const cpu::VectorLevel best_ = cpu::vector_level();
};

constexpr std::array kLevelNames{"baseline", "avx2", "avx512"};

INSTANTIATE_TEST_SUITE_P(Executor, Forms,
                         testing::Values(cpu::VectorLevel::Baseline, cpu::VectorLevel::Avx2, cpu::VectorLevel::Avx512),
                         [](const auto& level) { return kLevelNames[level.index]; });

TEST_P(Forms, GiveTheGpusResults) {
  if (GetParam() > best_) GTEST_SKIP() << "this processor lacks the instructions";
  cpu::vector_level() = GetParam();
  auto answers = parse_rows<uint64_t>(read_file(kFolder + "gpu_answers.txt"));
  TestDevice device;
  const auto operands = device.buffer<Operands>(kFormThreads);
  const auto results = device.buffer<uint64_t>(kFormThreads);
  for (const Form& form : all_forms()) {
    const std::vector<Operands> given = operands_of(form);
    std::copy(given.begin(), given.end(), operands.begin());
    device.load({kModuleHeader + kernel_of(form, "form")});
    const cpu::LaunchResult result = device.run("form", {.block = {kFormThreads}}, operands, results);
    EXPECT_EQ(result.outcome, cpu::Outcome::Success) << form.name << ": " << result.message;
    expect_same(form, answer_of(form, results.values()), answers[form.name]);
  }
}

std::string output_of(const std::string& program) {
  const Outcome outcome = run_cuvet({"--device", "cpu", "--fail-on", "never",
                                     compile_cuda(kFolder + "programs/" + program + ".cu", {"-arch=sm_90"})});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

TEST(Executor, PrintsAsTheGpuDoes) { EXPECT_EQ(output_of("printf"), read_file(kFolder + "programs/printf.txt")); }

// The values lie between 0 and 1, and the texture unit's weights have eight bits.
TEST(Executor, SamplesTexturesAsTheGpuDoes) {
  auto ours = parse_rows<double>(output_of("textures"));
  for (const auto& [name, gpus] : parse_rows<double>(read_file(kFolder + "programs/textures.txt"))) {
    ASSERT_EQ(ours[name].size(), gpus.size()) << name;
    const double bound = name.find("filter1") == std::string::npos ? 1e-6 : 1.0 / 256;
    for (size_t i = 0; i < gpus.size(); ++i) EXPECT_NEAR(ours[name][i], gpus[i], bound) << name << ", sample " << i;
  }
}

}  // namespace
}  // namespace cuvet::test
