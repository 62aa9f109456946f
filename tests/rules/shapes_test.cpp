// Real programs on the CPU device: other shapes of each mistake than those in testcases/, and near misses.

#include <gtest/gtest.h>

#include <sstream>

#include "tests/support/support.h"

namespace cuvet::test {
namespace {

// The rules in a text report, in order.
std::string rules_in(const std::string& report) {
  std::string rules;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("error[") && !line.starts_with("warning[")) continue;
    const std::size_t start = line.find('[') + 1;
    rules += (rules.empty() ? "" : " ") + line.substr(start, line.find(']') - start);
  }
  return rules;
}

class Shapes : public testing::TestWithParam<std::tuple<std::string, bool>> {};

TEST_P(Shapes, GetExactlyTheirFindings) {
  const auto& [name, debug] = GetParam();
  const std::string program = compile_cuda("tests/rules/shapes/" + name + ".cu",
                                           debug ? std::vector<std::string>{"-g", "-lineinfo", "-arch=sm_90", "-w"}
                                                 : std::vector<std::string>{"-O2", "-arch=sm_90", "-w"});
  std::istringstream list(run_cuvet({"--device", "cpu", program}).out);
  int judged = 0;
  for (std::string shape, expected; list >> shape && list.ignore() && std::getline(list, expected);) {
    if (expected.starts_with("-g ")) {
      if (!debug) continue;
      expected.erase(0, 3);
    }
    const Outcome outcome = run_cuvet({"--device", "cpu", "--disable", "leak", program, shape});
    EXPECT_EQ(rules_in(outcome.err), expected) << shape << "\n" << outcome.err;
    EXPECT_EQ(outcome.status, expected.empty() ? 0 : 66) << shape;
    ++judged;
  }
  EXPECT_GT(judged, 30);
}

INSTANTIATE_TEST_SUITE_P(, Shapes, testing::Combine(testing::Values("sizes", "pointers"), testing::Bool()),
                         [](const auto& named) {
                           return std::get<0>(named.param) + (std::get<1>(named.param) ? "_debug" : "_release");
                         });

}  // namespace
}  // namespace cuvet::test
