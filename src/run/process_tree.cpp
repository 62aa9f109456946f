#include "src/run/process_tree.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "src/run/run.h"

namespace cuvet {
namespace {

[[noreturn]] void become(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables,
                         int error_pipe) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  execvp(words[0], words.data());
  const int error = errno;
  _exit(write(error_pipe, &error, sizeof error) > 0 ? kStatusNotFound : kStatusFailed);
}

RunError start_error(const std::string& program, int error) {
  std::error_code ignored;
  const bool exists = std::filesystem::exists(program, ignored);
  if (error == ENOENT && exists && program.find('/') == std::string::npos) {
    return {kStatusNotFound, fmt::format("`{0}` is not on the PATH; write ./{0} for the file in this folder", program)};
  }
  if (error == ENOENT && exists)
    return {kStatusCannotExecute, fmt::format("cannot run `{}`: its interpreter is missing", program)};
  if (std::filesystem::is_directory(program, ignored)) error = EISDIR;
  return {error == ENOENT ? kStatusNotFound : kStatusCannotExecute,
          fmt::format("cannot run `{}`: {}", program, std::strerror(error))};
}

std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    std::string status;
    std::getline(std::ifstream(entry.path() / "stat"), status);
    char state = 0;
    pid_t parent = 0;
    // The name in parentheses may hold anything.
    std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent;
    if (parent == getpid()) children.push_back(std::stoi(status));
  }
  return children;
}

}  // namespace

ProcessTree::ProcessTree(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables) {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) sigaddset(&watched, number);
  sigprocmask(SIG_BLOCK, &watched, &original_mask_);
  // Were it ignored, the kernel would discard the program's status.
  const sighandler_t inherited = std::signal(SIGCHLD, SIG_DFL);
  signals_ = Descriptor(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  std::array<int, 2> ends{};
  program_ = signals_ && pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (program_ < 0) {
    throw RunError(kStatusFailed, fmt::format("cannot start a process: {}", std::strerror(errno)));
  }
  if (program_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, inherited);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    become(command, variables, ends[1]);
  }
  close(ends[1]);
  const Descriptor errors(ends[0]);
  if (int error = 0; read(errors.get(), &error, sizeof error) > 0) {
    waitpid(program_, nullptr, 0);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    throw start_error(command[0], error);
  }
}

ProcessTree::~ProcessTree() {
  if (!status_) kill_all();
  // A signal that is still pending was the program's, and must not cost the report.
  update();
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void ProcessTree::update() {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGCHLD) {
      reap();
      continue;
    }
    interrupted_ = interrupted_ || (number != SIGUSR1 && number != SIGUSR2);
    // What the terminal sends, and what the program sends to its group, has reached the program already.
    const bool program_has_it =
        (info.ssi_code == SI_KERNEL && number != SIGHUP) || static_cast<pid_t>(info.ssi_pid) == program_;
    if (!program_has_it && !status_) kill(program_, number);
  }
}

void ProcessTree::reap() {
  int status = 0;
  pid_t child = 0;
  while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
    if (child == program_) status_ = status;
  }
  all_gone_ = child < 0;
}

void ProcessTree::kill_all() {
  // Each round's deaths hand us the next generation. A process stuck in the driver may take seconds to die.
  constexpr int kNapMicroseconds = 5000, kMostRounds = 2000;
  reap();
  for (int round = 0; !all_gone_ && round < kMostRounds; ++round) {
    for (const pid_t child : own_children()) kill(child, SIGKILL);
    usleep(kNapMicroseconds);
    reap();
  }
}

}  // namespace cuvet
