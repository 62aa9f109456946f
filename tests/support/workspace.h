#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/support.h"

// For tools that ./dev installs, but that a plain CMake build may lack.
#define CUVET_NEED_TOOL(name) \
  if (cuvet::test::find_tool(name).empty()) GTEST_SKIP() << (name) << " is not installed"

namespace cuvet::test {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A user's checkout, in which the command runs.
class Workspace : public testing::Test {
 protected:
  Workspace() { std::filesystem::create_directory(folder / ".git"); }

  Outcome cuvet(const std::vector<std::string>& arguments) const {
    return run_cuvet(arguments, {folder.path(), environment});
  }
  Outcome tool(std::vector<std::string> command) const {
    command.front() = find_tool(command.front());
    return run(command, {folder.path(), environment});
  }

  void write(const std::string& name, std::string_view text) const { write_file(folder / name, text); }
  std::string read(const std::string& name) const { return read_file(folder / name); }
  Json read_json(const std::string& name) const { return Json::parse(read(name)); }
  bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }

  // One line on standard error, and the status.
  static void expect_refusal(const Outcome& outcome, const std::string& message, int status = 125) {
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, AllOf(testing::StartsWith("cuvet: "), HasSubstr(message)));
    EXPECT_EQ(occurrences(outcome.err, "\n"), 1U) << outcome.err;
  }

  TempDir folder;
  std::map<std::string, std::string> environment;
};

}  // namespace cuvet::test
