#include "tests/command/steps.h"

namespace cuvet::test {
namespace {

namespace fs = std::filesystem;
using testing::EndsWith;
using testing::StartsWith;

using CommandLine = Workspace;

TEST_F(CommandLine, EverythingAfterTheProgramIsItsOwn) {
  const Outcome outcome =
      cuvet({"--allow-no-cuda", "-q", "printf", "<%s>", "--json", "[a,b]", "--", "++", "", "--help"});
  EXPECT_EQ(outcome.out, "<--json><[a,b]><--><++><><--help>");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.status, 0);
  expect_refusal(cuvet({"--", "doctor"}), "doctor", 127);
}

TEST_F(CommandLine, BadInputGetsOneLineAndStartsNothing) {
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"--jsno", "x"}, "unknown option `--jsno`; did you mean `--json`?"},
      {{"--disable", "uninit"}, "unknown rule `uninit`; did you mean `uninitialized-read`?"},
      {{"--device", "tpu"}, "--device: `tpu` is not one of auto, gpu, cpu"},
      {{"--tool", "racecheck"}, "`racecheck` is not one of"},
      {{"--timeout", "-1"}, "`-1` is not a time"},
      {{"--error-exitcode", "256"}, "not from 0 to 255"},
      {{"--json", "--quiet"}, "--json: the value is missing"},
      {{"--json", "absent/report.json"}, "cannot write absent/report.json: No such file"},
      {{"--log-file", ".git"}, "cannot write .git: Is a directory"},
      {{"--baseline", "absent.json"}, "cannot read absent.json"},
      {{"--source-root", "absent"}, "absent is not a folder"}};
  for (auto [arguments, message] : cases) {
    arguments.insert(arguments.end(), {"touch", "started"});
    expect_refusal(cuvet(arguments), message);
  }
  EXPECT_FALSE(exists("started"));
  expect_refusal(cuvet({}), "no program given");
  expect_refusal(cuvet({"report"}), "no JSON report given");
  expect_refusal(cuvet({"report", "--timeout", "1"}), "--timeout does not apply");
  expect_refusal(cuvet({"explain", "leek"}), "did you mean `leak`?");
}

TEST_F(CommandLine, AProgramThatCannotRunLeavesTheOldReport) {
  write("report.json", "old");
  write("data.txt", "");
  expect_refusal(cuvet({"--json", "report.json", "./absent"}), "./absent", 127);
  expect_refusal(cuvet({"--json", "report.json", "./data.txt"}), "./data.txt", 126);
  EXPECT_EQ(read("report.json"), "old");
}

TEST_F(CommandLine, NoCudaCallIsNoPass) {
  const Outcome outcome = cuvet({"--json", "report.json", "true"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("no CUDA call seen"));
  EXPECT_EQ(read_json("report.json")["coverage"]["gaps"].size(), 1U);
  EXPECT_THAT(cuvet({"--log-file", "log", "true"}).err, HasSubstr("no CUDA call seen"));
  EXPECT_EQ(cuvet({"--allow-unchecked", "true"}).status, 0);
  EXPECT_EQ(cuvet({"--allow-no-cuda", "sh", "-c", "exit 4"}).status, 4);
}

TEST_F(CommandLine, ExplainPrintsEachPageOfTheManual) {
  const std::string list = cuvet({"explain"}).out;
  for (const auto& page : fs::directory_iterator(kRepository / "docs/rules")) {
    const std::string rule = page.path().stem();
    if (rule == "README") continue;
    EXPECT_THAT('\n' + list, HasSubstr('\n' + rule + ' '));
    EXPECT_EQ(cuvet({"explain", rule}).out, read_file(page));
  }
}

TEST_F(CommandLine, EveryOptionIsInTheManualAndTheManualPage) {
  CUVET_NEED_TOOL("groff");
  write("cuvet.1", cuvet({"--generate", "man"}).out);
  const Outcome page = tool({"groff", "-man", "-ww", "-Tascii", "-P-cbou", "cuvet.1"});
  EXPECT_EQ(page.err, "");
  const std::string manual = read_file(kRepository / "docs/command-line.md");
  std::istringstream help(cuvet({"--help"}).out);
  int options = 0;
  for (std::string word; help >> word;) {
    if (!word.starts_with("--")) continue;
    const std::string option = word.substr(0, word.find(','));
    EXPECT_THAT(manual, HasSubstr('`' + option));
    EXPECT_THAT(page.out, HasSubstr(option));
    ++options;
  }
  EXPECT_GT(options, 20);
}

TEST_F(CommandLine, TheVersionHasItsEntryInTheChangelog) {
  const std::string version = cuvet({"--version"}).out;
  ASSERT_THAT(version, StartsWith("cuvet "));
  EXPECT_THAT(read_file(kRepository / "CHANGELOG.md"), HasSubstr("## " + version.substr(6)));
}

TEST_F(CommandLine, BashCompletesOptionsValuesAndRules) {
  write("completion", cuvet({"--generate", "bash"}).out);
  const auto complete = [&](const std::string& words) {
    return tool({"bash", "-c",
                 ". ./completion; COMP_WORDS=(cuvet " + words +
                     "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
                     "_cuvet; printf %s \"${COMPREPLY[*]}\""})
        .out;
  };
  EXPECT_EQ(complete("--json x --fail"), "--fail-on");
  EXPECT_EQ(complete("--device ''"), "auto gpu cpu");
  EXPECT_EQ(complete("explain host-"), "host-deref host-pointer-in-kernel");
  EXPECT_EQ(complete("./app --fail"), "");
}

TEST_F(CommandLine, DoctorSaysWhatIsThereAndWhatIsMissing) {
  const Outcome healthy = cuvet({"doctor"});
  EXPECT_EQ(healthy.status, 0) << healthy.out;
  EXPECT_THAT(healthy.out, HasSubstr(has_gpu() ? "run on the GPU" : "run on the CPU device"));
  fs::create_directory(folder / "bin");
  fs::copy_file(CUVET_COMMAND, folder / "bin/cuvet");
  const Outcome alone = run({folder / "bin/cuvet", "doctor"});
  EXPECT_EQ(alone.status, 125);
  EXPECT_THAT(alone.out, HasSubstr("libcuvet_interposer.so is not there"));
}

TEST_F(Steps, TheStatusIsTheProgramsOwnUnlessAFindingFails) {
  const Outcome clean = cuvet({"./steps", "fill"});
  EXPECT_EQ(clean.status, 0);
  EXPECT_EQ(clean.out, "done\n");
  EXPECT_THAT(clean.err, AllOf(StartsWith("cuvet: no findings | "), EndsWith(" | 1 of 1 kernels checked\n")));
  EXPECT_EQ(cuvet({"./steps", "fail"}).status, 3);
  EXPECT_EQ(cuvet({"./steps", "abort"}).status, 134);
  EXPECT_EQ(cuvet({"./steps", "big-block", "abort"}).status, 66);
  EXPECT_EQ(cuvet({"--fail-on", "never", "./steps", "big-block", "fail"}).status, 3);
  EXPECT_EQ(cuvet({"./steps", "leak"}).status, 0);
  EXPECT_EQ(cuvet({"--fail-on", "warning", "./steps", "leak"}).status, 66);
  EXPECT_EQ(cuvet({"--fail-on", "warning", "--disable", "leak", "./steps", "leak"}).status, 0);
}

TEST_F(Steps, ARuleThatIsOffByDefaultCanBeEnabled) {
  EXPECT_THAT(cuvet({"--enable", "ignored-result", "./steps", "fill"}).err, HasSubstr("[ignored-result]"));
}

TEST_F(Steps, FilteredKernelsAreCountedAndPass) {
  for (const auto& [option, glob] : {std::pair("--skip-kernel", "fi*"), std::pair("--kernel", "spin")}) {
    const Outcome outcome = cuvet({option, glob, "./steps", "fill"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("0 of 1 kernels checked (1 filtered out)"));
  }
}

TEST_F(Steps, AFindingIsPrintedWhileTheProgramRunsAndLaterOnlyWhatItGained) {
  const char* script =
      "(until grep -qs out-of-bounds log; do sleep 0.05; done; touch go) & ./steps overrun wait; ./steps overrun";
  EXPECT_EQ(cuvet({"--timeout", "50", "--log-file", "log", "sh", "-c", script}).out, "done\ndone\n");
  EXPECT_EQ(occurrences(read("log"), "error[kernel-out-of-bounds]"), 1U);
  EXPECT_THAT(read("log"), AllOf(HasSubstr("note: more on the error at"), HasSubstr("cuvet: 1 error"),
                                 HasSubstr("= in `./steps overrun`, `./steps overrun wait`")));
}

TEST_F(Steps, TheLogCanBeANamedPipe) {
  const char* script = "mkfifo log; \"$0\" --log-file log --exit-on-first-error ./steps overrun wait & cat log; wait";
  EXPECT_THAT(tool({"sh", "-c", script, CUVET_COMMAND}).out, AllOf(StartsWith("error["), HasSubstr("cuvet: 1 error")));
}

TEST_F(Steps, ExitOnFirstErrorEndsTheProgram) {
  const Outcome outcome = cuvet({"--exit-on-first-error", "--json", "stopped.json", "./steps", "overrun", "wait"});
  EXPECT_EQ(outcome.status, 66);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("cuvet: 1 error"), HasSubstr("stopped at the first error")));
  EXPECT_EQ(cuvet({"report", "stopped.json"}).status, 66);
  EXPECT_EQ(cuvet({"report", "stopped.json", "--baseline", "stopped.json"}).status, 125);
}

TEST_F(Steps, AHangStillGivesAReportThatNamesTheKernel) {
  const Outcome outcome = cuvet({"--timeout", "4s", "--json", "report.json", "./steps", "spin"});
  EXPECT_EQ(outcome.status, 124);
  EXPECT_THAT(outcome.err, HasSubstr("reached --timeout in kernel `spin`"));
  EXPECT_EQ(read_json("report.json")["program"]["timed_out"], true);
}

TEST_F(Steps, ACommentInTheSourceSuppresses) {
  EXPECT_EQ(cuvet({"--json", "report.json", "./steps", "allowed"}).status, 0);
  EXPECT_EQ(read_json("report.json")["suppressed"][0]["suppression"]["reason"], "on purpose");
}

TEST_F(Steps, ReportsHoldNoEnvironmentAndTakeAnyBytes) {
  environment["CUVET_TEST_PASSWORD"] = "hunter2";
  const Outcome outcome = cuvet({"--json", "json", "--sarif", "sarif", "--junit", "junit", "--html", "html", "--gitlab",
                                 "gitlab", "sh", "-c", "./steps big-block \"$0\"", "\xff\xc3(\x1b"});
  EXPECT_EQ(outcome.status, 66);
  EXPECT_THAT(outcome.err, HasSubstr(R"(= in `./steps big-block '\xff\xc3(\x1b'`)"));
  for (const char* name : {"json", "sarif", "junit", "html", "gitlab"}) {
    EXPECT_THAT(read(name), AllOf(HasSubstr("launch-config"), Not(HasSubstr("hunter2")), Not(HasSubstr("\xff"))));
  }
}

TEST_F(Steps, ASavedReportRendersAsTheRunDid) {
  const Outcome live = cuvet({"--json", "report.json", "./steps", "big-block", "fill", "leak"});
  EXPECT_EQ(cuvet({"report", "report.json"}).out, live.err);
  CUVET_NEED_TOOL("check-jsonschema");
  const Outcome valid =
      tool({"check-jsonschema", "--schemafile", kRepository / "docs/report.schema.json", "report.json"});
  EXPECT_EQ(valid.status, 0) << valid.out;
}

TEST_F(Workspace, ABaselineSurvivesMovedLinesARebuildAndAnotherCheckout) {
  const auto check = [&](const std::string& checkout, const std::string& source, std::vector<std::string> arguments) {
    write(checkout + "/.git", "");
    write(checkout + "/src/steps.cu", source);
    const RunOptions there{folder / checkout};
    if (!exists(checkout + "/steps")) run({CUVET_NVCC, "-g", "-lineinfo", "src/steps.cu", "-o", "steps"}, there);
    return run_cuvet(std::move(arguments), there);
  };
  const std::string source = read_file(kStepsSource);
  ASSERT_EQ(check("first", source, {"--json", "../baseline.json", "./steps", "big-block"}).status, 66);
  EXPECT_EQ(read_json("baseline.json")["findings"][0]["location"]["file"], "src/steps.cu");

  std::string edited = "// A licence.\n\n\n" + source;
  edited.insert(edited.find("fill<<<1, 2048"), "   ");
  EXPECT_EQ(check("second", edited, {"--baseline", "../baseline.json", "./steps", "big-block"}).status, 0);
  const Outcome more =
      check("second", edited, {"--baseline", "../baseline.json", "./steps", "empty-grid", "big-block"});
  EXPECT_EQ(more.status, 66);
  EXPECT_THAT(more.err, AllOf(HasSubstr("fill<<<0, 32>>>"), HasSubstr("1 error (1 in the baseline)")));
}

}  // namespace
}  // namespace cuvet::test
