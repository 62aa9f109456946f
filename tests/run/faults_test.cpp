// Whatever the program or its surroundings do: no hang, no stray process, the findings so far kept, and never a clean
// pass for a run that was not checked.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <pty.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/support.h"

namespace cuvet::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

std::string unruly() { return compile_cuda("tests/run/unruly.cu"); }

// The driver may be found only through it.
std::string library_path() {
  const char* path = std::getenv("LD_LIBRARY_PATH");
  return path != nullptr ? path : "";
}

struct Checked {
  explicit Checked(const std::string& mode, std::vector<std::string> command = {unruly()},
                   std::map<std::string, std::string> variables = {}) {
    const TempDir folder;
    command.insert(command.begin(), {"--disable", "leak", "--json", "report.json"});
    variables["MODE"] = mode;
    outcome = run_cuvet(command, {folder.path(), variables});
    report = json::parse(read_file(folder / "report.json"));
  }

  std::vector<std::string> rules() const {
    std::vector<std::string> names;
    for (const json& finding : report["findings"]) names.push_back(finding["rule"]);
    return names;
  }

  Outcome outcome;
  json report;
};

struct Ending {
  std::string mode;
  int signal;
};

class UnrulyProgram : public testing::TestWithParam<Ending> {};

TEST_P(UnrulyProgram, KeepsItsFinding) {
  const Checked run(GetParam().mode);
  EXPECT_EQ(run.outcome.status, 66) << run.outcome.err;
  EXPECT_THAT(run.rules(), ElementsAre("memset-as-int")) << run.outcome.err;
  EXPECT_EQ(run.report["program"]["signal"], GetParam().signal != 0 ? json(GetParam().signal) : json());
  EXPECT_EQ(run.report["coverage"]["gaps"], json::array());
}

INSTANTIATE_TEST_SUITE_P(, UnrulyProgram,
                         testing::Values(Ending{"segfault", SIGSEGV}, Ending{"abort", SIGABRT}, Ending{"_exit", 0},
                                         Ending{"kill", SIGKILL}, Ending{"overflow", SIGSEGV}, Ending{"fork", 0},
                                         Ending{"exec", 0}, Ending{"daemon", 0}, Ending{"close", 0}, Ending{"chdir", 0},
                                         Ending{"constructor", 0}, Ending{"destructor", 0}, Ending{"wild_frame", 0}),
                         [](const auto& ending) { return ending.param.mode; });

TEST(Run, TheProgramsOwnFaultHandlerStillRuns) {
  for (const char* mode : {"handler-before", "handler-after"}) {
    const Checked run(mode);
    EXPECT_EQ(run.outcome.out, "own handler\n");
    EXPECT_EQ(run.report["program"]["exit_code"], 3);
    EXPECT_THAT(run.rules(), ElementsAre("host-deref")) << mode;
  }
}

TEST(Run, OverwrittenEventsAreNoCleanPass) {
  for (const char* mode : {"scribble-ones", "scribble-zeros"}) {
    const Checked run(mode);
    EXPECT_EQ(run.outcome.status, 125);
    EXPECT_EQ(run.report["program"]["exit_code"], 0);
    EXPECT_THAT(run.outcome.err, HasSubstr("overwrote the memory that carries cuvet's events"));
  }
}

TEST(Run, NoEventOfSixtyFourThreadsIsDropped) {
  const Checked run("threads");
  ASSERT_THAT(run.rules(), ElementsAre("memset-as-int"));
  EXPECT_EQ(run.report["findings"][0]["count"], 64 * 500);
}

TEST(Run, EveryChildOfAShellIsChecked) {
  // On a GPU each child takes a third of a second and half a gigabyte.
  const int children = has_gpu() ? 8 : 500;
  const Checked run("", {"sh", "-c", "seq " + std::to_string(children) + " | xargs -P 8 -I{} " + unruly()});
  ASSERT_THAT(run.rules(), ElementsAre("memset-as-int"));
  EXPECT_EQ(run.report["findings"][0]["count"], children);
}

TEST(Run, NeedsNoTemporaryFolderOrCache) {
  const Checked run("", {unruly()}, {{"TMPDIR", "/proc/none"}, {"XDG_CACHE_HOME", "/proc/none"}});
  EXPECT_THAT(run.rules(), ElementsAre("memset-as-int"));
}

// Runs the script with `full` as a folder on a disk that has no room.
class FullDisk : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_ / "full");
    if (run_script("true").status != 0) GTEST_SKIP() << "this user cannot mount a file system in a namespace";
  }

  Outcome run_script(const std::string& script) const {
    const std::string fill = "mount -t tmpfs -o size=4k none full && echo old > full/old.json && ";
    return run({"unshare", "-rm", "sh", "-c", fill + script, CUVET_COMMAND, unruly()}, {folder_.path()});
  }

  TempDir folder_;
};

TEST_F(FullDisk, UnderTheTemporaryFolderAndCacheCostsNothing) {
  const Outcome outcome = run_script("TMPDIR=$PWD/full XDG_CACHE_HOME=$PWD/full $0 $1; echo $?; find full -type f");
  EXPECT_EQ(outcome.out, "66\nfull/old.json\n") << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("error[memset-as-int]"));
}

TEST_F(FullDisk, UnderAReportFailsTheRunAndKeepsTheFindingsAndTheOldFile) {
  const Outcome outcome = run_script("$0 --json full/old.json $1; echo $?; ls -A full; cat full/old.json");
  EXPECT_EQ(outcome.out, "125\nold.json\nold\n");
  EXPECT_THAT(outcome.err, HasSubstr("cannot write full/old.json: No space left on device"));
  EXPECT_THAT(outcome.err, HasSubstr("error[memset-as-int]"));
}

TEST_F(FullDisk, UnderTheLogSendsTheFindingsToStandardError) {
  const Outcome outcome = run_script("$0 --log-file full/log $1; echo $?; ls -A full");
  EXPECT_EQ(outcome.out, "125\nold.json\n");
  EXPECT_THAT(outcome.err, HasSubstr("cannot write full/log: No space left on device"));
  EXPECT_THAT(outcome.err, HasSubstr("error[memset-as-int]"));
}

class BareChild : public testing::TestWithParam<std::string> {};

TEST_P(BareChild, OfACheckedProcessIsChecked) {
  const Checked run("", {unruly()}, {{"WAY", GetParam()}, {"KEPT", "LD_LIBRARY_PATH=" + library_path()}});
  EXPECT_THAT(run.rules(), ElementsAre("memset-as-int")) << run.outcome.err;
  EXPECT_EQ(run.report["program"]["exit_code"], GetParam().find("exec") == std::string::npos ? 7 : 0);
}

INSTANTIATE_TEST_SUITE_P(, BareChild,
                         testing::Values("execle", "fexecve", "execveat", "system", "popen", "system_without_preload"),
                         [](const auto& way) { return way.param; });

// The script runs after a process that was checked, and has no finding.
void expect_gap_beside_a_checked_process(const std::string& script, const std::string& gap) {
  const Checked run("harmless", {"sh", "-c", "$0; " + script, unruly()});
  EXPECT_EQ(run.outcome.status, 125) << script;
  EXPECT_THAT(run.outcome.err, HasSubstr(gap)) << script;
}

TEST(Run, AProcessWithNoDescriptorOrRoomForItsEventsIsNoCleanPass) {
  expect_gap_beside_a_checked_process("MODE=no_descriptors $0; true", "could not reach cuvet");
  expect_gap_beside_a_checked_process("(ulimit -c 0; ulimit -f 100; $0); true", "no room for cuvet's events");
}

TEST(Run, AForkedChildWhoseCallsFailIsNoCleanPass) {
  expect_gap_beside_a_checked_process("MODE=forked_worker $0", "was forked after");
}

TEST(Run, AProcessInAnotherNetworkNamespaceIsNoCleanPass) {
  if (run({"unshare", "-rn", "true"}).status != 0) GTEST_SKIP() << "this user cannot make a network namespace";
  expect_gap_beside_a_checked_process("unshare -rn $0", "could not reach cuvet");
}

TEST(Run, AnInterruptThatEndsBackgroundWorkIsNoCleanPass) {
  expect_gap_beside_a_checked_process(
      "trap 'exit 0' TERM; mkfifo ready; MODE=harmless_wait $0 >ready & read pid <ready; (kill $PPID); wait",
      "cuvet was interrupted");
}

TEST(Run, WithoutATerminalASignalStillGivesTheReport) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A subshell sends it, as cuvet takes a signal from the program itself for one that the program already has.
    const Checked run("", {"sh", "-c", "$0; (kill -$1 $PPID); exec sleep 60", unruly(), std::to_string(signal)});
    EXPECT_EQ(run.outcome.status, 66);
    EXPECT_EQ(run.report["program"]["signal"], signal);
    EXPECT_THAT(run.rules(), ElementsAre("memset-as-int"));
  }
}

TEST(Run, TheLogKeepsItsFindingsWhenCuvetIsKilled) {
  const TempDir folder;
  const std::string script = "$0; until grep -qs memset log; do sleep 0.02; done; kill -KILL $PPID";
  EXPECT_EQ(run_cuvet({"--log-file", "log", "sh", "-c", script, unruly()}, {folder.path()}).status, 128 + SIGKILL);
  EXPECT_THAT(read_file(folder / "log"), HasSubstr("error[memset-as-int]"));
}

TEST(Run, KeepsTheProgramsOwnPreload) {
  const Checked run("", {"sh", "-c", "grep -c libm.so /proc/$$/maps; " + unruly()}, {{"LD_PRELOAD", "libm.so.6"}});
  EXPECT_GT(std::stoi(run.outcome.out), 0);
  EXPECT_THAT(run.rules(), ElementsAre("memset-as-int"));
}

TEST(Run, ChecksAChildThatIsGivenAnotherEnvironment) {
  const std::string spawn = "import subprocess, sys; subprocess.run(sys.argv[1:], env={}, close_fds=False)";
  for (std::vector<std::string> command :
       {std::vector<std::string>{"env", "-u", "CUVET_POLICY", "-u", "LD_PRELOAD"},
        {"sh", "-c", "LD_PRELOAD=libm.so.6 $0"},
        {"sh", "-c", "CUVET_POLICY= $0"},
        {"python3", "-c", spawn, "/usr/bin/env", "LD_LIBRARY_PATH=" + library_path()}}) {
    command.push_back(unruly());
    EXPECT_THAT(Checked("", command).rules(), ElementsAre("memset-as-int")) << command[0];
  }
}

TEST(Run, NeverWritesAReportOverAProgram) {
  const TempDir folder;
  std::filesystem::copy(unruly(), folder / "app");
  const Outcome outcome = run_cuvet({"--json", "./app", "true"}, {folder.path()});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("./app is a program"));
  EXPECT_EQ(read_file(folder / "app"), read_file(unruly()));
}

TEST(Run, AStaticProgramIsNoCleanPass) {
  const TempDir folder;
  write_file(folder / "static.cpp", "int main() {}");
  ASSERT_EQ(test::run({"c++", "-static", "static.cpp"}, {folder.path()}).status, 0);
  for (const std::string& program : {(folder / "a.out").string(), std::string("a.out")}) {
    const Checked run("", {"--allow-no-cuda", program}, {{"PATH", folder.path()}});
    EXPECT_EQ(run.outcome.status, 125);
    EXPECT_THAT(run.outcome.err, HasSubstr("it is statically linked"));
  }
}

// cuvet on a terminal of its own, around a program that has made its mistake and waits.
class Interrupted : public testing::Test {
 protected:
  void SetUp() override {
    const std::string program = unruly();
    cuvet_ = forkpty(&terminal_, nullptr, nullptr, nullptr);
    if (cuvet_ == 0) {
      setenv("MODE", "wait", 1);
      std::signal(SIGINT, SIG_DFL);
      execl(CUVET_COMMAND, "cuvet", "--json", (folder_ / "report.json").c_str(), program.c_str(), nullptr);
      _exit(127);
    }
    ASSERT_TRUE(read_until("\n"));
    program_ = std::stoi(output_);
  }
  void TearDown() override { close(terminal_); }

  bool read_until(const std::string& text) {
    for (char byte = 0; output_.find(text) == std::string::npos; output_ += byte) {
      if (read(terminal_, &byte, 1) != 1) return false;
    }
    return true;
  }

  int finish() {
    read_until("the terminal's end");
    int status = 0;
    waitpid(cuvet_, &status, 0);
    return status;
  }

  void expect_report(int signal) {
    EXPECT_EQ(finish(), W_EXITCODE(66, 0)) << output_;
    const json report = json::parse(read_file(folder_ / "report.json"));
    EXPECT_EQ(report["program"]["signal"], signal);
    EXPECT_EQ(report["findings"][0]["rule"], "memset-as-int");
    EXPECT_FALSE(program_runs());
  }

  bool program_runs() const {
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(program_) + "/stat"), status);
    return !status.empty() && status.find(") Z") == std::string::npos;
  }

  TempDir folder_;
  int terminal_ = -1;
  pid_t cuvet_ = 0, program_ = 0;
  std::string output_;
};

TEST_F(Interrupted, ByControlCAfterTheFindingHasAppeared) {
  ASSERT_TRUE(read_until("memset-as-int"));
  EXPECT_TRUE(program_runs());
  ASSERT_EQ(write(terminal_, "\x03", 1), 1);
  expect_report(SIGINT);
  EXPECT_EQ(output_.find("[memset-as-int]"), output_.rfind("[memset-as-int]")) << output_;
}

TEST_F(Interrupted, BySigintToCuvetAlone) {
  kill(cuvet_, SIGINT);
  expect_report(SIGINT);
}

TEST_F(Interrupted, BySigterm) {
  kill(cuvet_, SIGTERM);
  expect_report(SIGTERM);
}

TEST_F(Interrupted, BySigkillLeavesNoProcessOrFile) {
  kill(cuvet_, SIGKILL);
  EXPECT_EQ(finish(), SIGKILL);
  while (program_runs()) usleep(1000);
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

}  // namespace
}  // namespace cuvet::test
