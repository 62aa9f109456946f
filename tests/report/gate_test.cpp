#include "tests/report/saved_report.h"

namespace cuvet::test {
namespace {

using Gate = SavedReport;

TEST_F(Gate, SeverityDecidesTheStatus) {
  EXPECT_EQ(report({"--error-exitcode", "3"}).status, 3);
  EXPECT_EQ(report({"--error-exitcode", "0"}).status, 0);
  EXPECT_EQ(report({"--fail-on", "never"}).status, 0);
  EXPECT_EQ(report({"--disable", "count-*,shallow-copy"}).status, 0);
  EXPECT_EQ(report({"--disable", "*", "--enable", "leak", "--fail-on", "warning"}).status, 66);
}

TEST_F(Gate, AnUncheckedRunIsNoPass) {
  sample["coverage"]["gaps"] = {"an event source was lost"};
  EXPECT_EQ(report().status, 66);
  EXPECT_EQ(report({"--fail-on", "never"}).status, 125);
  EXPECT_EQ(report({"--fail-on", "never", "--allow-unchecked"}).status, 0);
  sample["program"]["timed_out"] = true;
  EXPECT_EQ(report({"--fail-on", "never", "--allow-unchecked"}).status, 124);
  sample["coverage"]["failed"] = true;
  EXPECT_EQ(report({"--allow-unchecked"}).status, 125);
}

using Config = SavedReport;

TEST_F(Config, HoldsOptionsThatTheCommandLineOverrides) {
  write("cuvet.toml",
        "\xef\xbb\xbf"
        "error-exitcode = 7\r\nquiet = true\r\ndisable = ['*']\r\nenable = 'shallow-copy'\r\n");
  const Outcome outcome = report();
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("[shallow-copy]"), Not(HasSubstr("[leak]")), Not(HasSubstr("cuvet:"))));
  EXPECT_EQ(report({"--error-exitcode", "8"}).status, 8);
  EXPECT_THAT(report({"--enable", "leak", "--quiet=false"}).out, HasSubstr("cuvet: 1 error, 1 warning"));
  EXPECT_EQ(report({"--no-config"}).status, 66);
  write("other.toml", "fail-on = 'never'");
  EXPECT_EQ(report({"--config", "other.toml"}).status, 0);
}

TEST_F(Config, IsFoundFromBelowAndItsPathsStartAtIt) {
  write("cuvet.toml", "html = 'page.html'");
  write("build/tests/saved.json", sample.dump());
  run_cuvet({"report", "saved.json"}, {folder / "build/tests"});
  EXPECT_TRUE(exists("page.html"));
  write("build/.git", "");
  write("cuvet.toml", "fail-on = 'never'");
  EXPECT_EQ(run_cuvet({"report", "saved.json"}, {folder / "build/tests"}).status, 66);
}

TEST_F(Config, MistakesAreNamedWithTheirLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nfail_on = 'error'", "2: unknown key `fail_on`; did you mean `fail-on`?"},
      {"disable = [\n'leak',\n'host-dref']", "3: disable: unknown rule `host-dref`; did you mean `host-deref`?"},
      {"fail-on = 'errors'", "1: fail-on: `errors` is not one of error, warning, never"},
      {"quiet = 'yes'", "1: quiet: expected true or false"},
      {"error-exitcode = 300", "1: error-exitcode: `300` is not from 0 to 255"},
      {"\n\njson = report.json", "3: "},
      {"[[supress]]", "1: unknown key `supress`; did you mean `suppress`?"},
      {"[suppress]\nrule = 'leak'", "1: each suppression starts with [[suppress]]"},
      {"[[suppress]]\nreason = 'x'\nrule = 'leaks'", "3: unknown rule `leaks`; did you mean `leak`?"},
      {"[[suppress]]\nfiles = 'a'", "2: unknown [[suppress]] key `files`; did you mean `file`?"},
      {"[[suppress]]\nrule = 'leak'", "1: a suppression needs a `reason`"},
      {"[[suppress]]\nreason = 'all'", "1: a suppression needs a `rule`"}};
  for (const auto& [text, message] : cases) {
    write("cuvet.toml", text);
    expect_refusal(report(), std::string("cuvet.toml:") + message);
  }
  expect_refusal(report({"--config", "absent.toml"}), "cannot read absent.toml");
}

TEST_F(Config, IsRefusedPastItsLimits) {
  expect_refusal(report({"--config", "/dev/zero"}), "/dev/zero is larger than 16 MiB");
  write("cuvet.toml", "disable = " + std::string(100000, '['));
  expect_refusal(report(), "depth of 256");
  std::string key = "\na";
  for (int part = 0; part < 300000; ++part) key += ".a";
  write("cuvet.toml", key + " = 1");
  expect_refusal(report(), "cuvet.toml:2: a line has more than 1000 dots");
}

class Suppressions : public SavedReport {
 protected:
  // The first letters of the rules of the findings that are left.
  std::string left() const {
    std::string letters;
    const Json json = Json::parse(rendered("--json"));
    for (const Json& finding : json["findings"]) letters += finding["rule"].get<std::string>().front();
    return letters;
  }
};

TEST_F(Suppressions, EveryGivenGlobHasToMatch) {
  const std::pair<const char*, const char*> cases[] = {{"rule = 'leak'", "cs"},
                                                       {"file = 'vendor/*'", "cl"},
                                                       {"file = './vendor/'", "cl"},
                                                       {"file = '**/grid.cu'", "sl"},
                                                       {"file = 'grid.cu'", "sl"},
                                                       {"file = 'rid.cu'", "csl"},
                                                       {"function = 'shop::*'", "cl"},
                                                       {"file = '*.cu'\nrule = 'count-*'", "sl"},
                                                       {"file = 'vendor/*'\nrule = 'leak'", "csl"}};
  for (const auto& [entry, expected] : cases) {
    write("cuvet.toml", std::string("[[suppress]]\nreason = 'known'\n") + entry);
    EXPECT_EQ(left(), expected) << entry;
  }
}

TEST_F(Suppressions, AreCountedAndTheUnusedListed) {
  write("cuvet.toml", "[[suppress]]\nfile = '*.cu'\nreason = 'old'\n[[suppress]]\nrule = 'bad-free'\nreason = 'gone'");
  const Outcome outcome = report({"--json", "out.json", "--sarif", "out.sarif"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("1 warning (2 suppressed)"), Not(HasSubstr("error[")),
                                 HasSubstr("unused suppression at cuvet.toml:4 (gone)"), Not(HasSubstr("(old)"))));
  EXPECT_EQ(read_json("out.json")["suppressed"][0]["suppression"]["reason"], "old");
  EXPECT_EQ(read_json("out.sarif")["runs"][0]["results"].size(), 1U);
}

TEST_F(Suppressions, ACommentAllowsItsRulesOnItsLineOrAloneAbove) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"", "f(); // cuvet: allow(count-not-bytes)", "sl"},
      {"", "f(); /*cuvet:allow( leak, count-not-bytes ) because */", "sl"},
      {"  // cuvet: allow(count-not-bytes)", "f();", "sl"},
      {"g(); // cuvet: allow(count-not-bytes)", "f();", "csl"},
      {"", "f(); // cuvet: allow(leak)", "csl"},
      {"", "puts(\"cuvet: allow(count-not-bytes)\");", "csl"}};
  Json& lines = sample["excerpts"][0]["lines"];
  for (const auto& [above, own, expected] : cases) {
    lines[0]["text"] = above;
    lines[1]["text"] = own;
    EXPECT_EQ(left(), expected) << above << own;
  }
  lines[1]["text"] = "f(); // cuvet: allow(count-not-byte)";
  EXPECT_THAT(report().out,
              HasSubstr("grid.cu:27 allows an unknown rule `count-not-byte`; did you mean `count-not-bytes`?"));
  lines.push_back({{"line", 44}, {"text", "clone(); // cuvet: allow(count-not-bytes)"}});
  EXPECT_EQ(left(), "sl");
}

using Baseline = SavedReport;

TEST_F(Baseline, OnlyNewFindingsFail) {
  write("baseline.json", sample.dump());
  const Outcome known = report({"--baseline", "baseline.json", "--sarif", "out.sarif"});
  EXPECT_EQ(known.status, 0);
  EXPECT_THAT(known.out, testing::StartsWith("cuvet: no new findings (3 in the baseline)"));
  EXPECT_EQ(read_json("out.sarif")["runs"][0]["results"][0]["baselineState"], "unchanged");

  // The same statement once more in the same function, and in another file of the same name.
  sample["findings"].push_back(sample["findings"][0]);
  sample["findings"][3]["location"]["line"] = 90;
  sample["findings"][1]["location"]["file"] = "ours/orders.cu";
  const Outcome more = report({"--baseline", "baseline.json"});
  EXPECT_EQ(more.status, 66);
  EXPECT_THAT(more.out,
              AllOf(HasSubstr("grid.cu:90"), HasSubstr("ours/orders.cu"), HasSubstr("2 errors (2 in the baseline)")));
}

using Merging = SavedReport;

TEST_F(Merging, AThousandRanksGiveOneFindingPerCause) {
  std::vector<std::string> arguments{"report", "--json", "merged.json"};
  for (int rank = 0; rank < 1000; ++rank) {
    Json own = sample;
    own["findings"][0]["message"] = std::to_string(rank) + " is a number of doubles";
    own["program"]["exit_code"] = rank == 500 ? 3 : 0;
    own["ranks"] = {rank};
    for (Json& finding : own["findings"]) finding["ranks"] = {rank};
    if (rank > 3 && rank != 7) own["findings"].erase(1);
    arguments.push_back(std::to_string(rank) + ".json");
    write(arguments.back(), own.dump());
  }
  const Outcome outcome = cuvet(arguments);
  EXPECT_EQ(outcome.status, 66);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("= on ranks 0-3, 7\n"), HasSubstr("happened 1000 times"),
                    HasSubstr("2 errors, 1 warning | NVIDIA H100 | 1 of 1 kernels checked | ranks 0-999")));
  EXPECT_EQ(read_json("merged.json")["program"]["exit_code"], 3);
}

TEST_F(Merging, KeepsEachReportsCommandAndGaps) {
  sample["findings"] = {sample["findings"][2]};
  Json other = sample;
  other["command"] = {"./other"};
  other["coverage"]["gaps"] = {"an event source was lost"};
  other["coverage"]["kernel_names"]["checked"] = {"scale"};
  write("other.json", other.dump());
  const Outcome outcome = report({"other.json"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("= in `./app 'two words'`, `./other`"), HasSubstr("2 of 2 kernels checked")));
}

}  // namespace
}  // namespace cuvet::test
