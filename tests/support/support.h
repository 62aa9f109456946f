#pragma once

// What the test suites share. A helper that cannot do its job throws, which fails the test.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::test {

std::string read_file(const std::filesystem::path& file);
// Makes the folders on the way.
void write_file(const std::filesystem::path& file, std::string_view text);

// A private folder that goes with the object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct RunOptions {
  std::filesystem::path directory;                 // empty: the test's own
  std::map<std::string, std::string> environment;  // added to the test's own
};

struct Outcome {
  int status = 0;  // 128 + N after signal N
  std::string out, err;
};

// Standard input is empty. The variables of CI systems and job launchers are not passed on.
Outcome run(const std::vector<std::string>& command, const RunOptions& options = {});
// Runs the command of this build.
Outcome run_cuvet(std::vector<std::string> arguments, const RunOptions& options = {});

// Builds `source`, absolute or from the repository's root, with nvcc. The program is kept in the build tree until the
// source or a header beside it changes, and tests that run at once share one compilation.
std::filesystem::path compile_cuda(const std::filesystem::path& source,
                                   const std::vector<std::string>& flags = {"-g", "-lineinfo", "-arch=sm_90"});

bool has_gpu();
// On PATH, or among the Python tools that ./dev installs. Empty if there is none.
std::filesystem::path find_tool(const std::string& name);
std::size_t occurrences(std::string_view text, std::string_view part);

}  // namespace cuvet::test
