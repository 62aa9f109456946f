#include "tests/support/support.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace cuvet::test {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

void redirect(int descriptor, const fs::path& file, int flags) {
  const int opened = open(file.c_str(), flags, 0600);
  if (opened < 0 || dup2(opened, descriptor) < 0) _exit(127);
  if (opened != descriptor) close(opened);
}

[[noreturn]] void become(const std::vector<std::string>& command, const RunOptions& options, const TempDir& capture) {
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, capture / "out", O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, capture / "err", O_WRONLY | O_CREAT | O_APPEND);
  for (const char* name : {"GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE", "CI_PROJECT_DIR", "NO_COLOR",
                           "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "RANK"}) {
    unsetenv(name);
  }
  // A suite that runs in the background, or under nohup, inherits these as ignored.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP}) std::signal(number, SIG_DFL);
  for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const auto& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  if (options.directory.empty() || chdir(options.directory.c_str()) == 0) execvp(words[0], words.data());
  perror(words[0]);
  _exit(127);
}

std::string cache_key(const fs::path& source, const std::vector<std::string>& flags) {
  std::set<fs::path> inputs{source};
  for (const auto& entry : fs::directory_iterator(source.parent_path())) {
    if (entry.path().extension() == ".h" || entry.path().extension() == ".cuh") inputs.insert(entry.path());
  }
  std::string text = CUVET_NVCC + source.string();
  for (const auto& input : inputs) text += read_file(input);
  for (const auto& flag : flags) text += ' ' + flag;
  return std::to_string(std::hash<std::string>{}(text));
}

}  // namespace

std::string read_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("cannot read " + file.string());
  std::ostringstream text;
  text << stream.rdbuf();
  return text.str();
}

void write_file(const fs::path& file, std::string_view text) {
  fs::create_directories(fs::absolute(file).parent_path());
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << text << std::flush)) fail("cannot write " + file.string());
}

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "cuvet-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot make " + name);
  path_ = fs::canonical(name);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Outcome run(const std::vector<std::string>& command, const RunOptions& options) {
  const TempDir capture;
  const pid_t child = fork();
  if (child < 0) fail("fork");
  if (child == 0) become(command, options, capture);
  int status = 0;
  if (waitpid(child, &status, 0) != child) fail("waitpid");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(capture / "out"),
          read_file(capture / "err")};
}

Outcome run_cuvet(std::vector<std::string> arguments, const RunOptions& options) {
  arguments.insert(arguments.begin(), CUVET_COMMAND);
  return run(arguments, options);
}

fs::path compile_cuda(const fs::path& source, const std::vector<std::string>& flags) {
  const fs::path input = CUVET_SOURCE_DIR / source;
  const fs::path folder = fs::path(CUVET_PROGRAM_CACHE) / cache_key(input, flags);
  fs::path program = folder / input.stem();
  fs::create_directories(folder);
  const std::unique_ptr<FILE, int (*)(FILE*)> lock(fopen((folder / ".lock").c_str(), "we"), fclose);
  if (!lock || flock(fileno(lock.get()), LOCK_EX) != 0) fail("cannot lock " + folder.string());
  if (fs::exists(program)) return program;

  const fs::path partial = folder / ".partial";
  std::vector<std::string> command{CUVET_NVCC, input, "-o", partial};
  command.insert(command.end(), flags.begin(), flags.end());
  if (const Outcome nvcc = run(command); nvcc.status != 0) throw std::runtime_error("nvcc failed:\n" + nvcc.err);
  fs::rename(partial, program);
  return program;
}

bool has_gpu() { return fs::exists("/dev/nvidiactl") || fs::exists("/dev/dxg"); }

fs::path find_tool(const std::string& name) {
  const char* path = getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "") + ":" CUVET_SOURCE_DIR "/.toolkit/python/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path file = fs::path(folder) / name; access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

}  // namespace cuvet::test
