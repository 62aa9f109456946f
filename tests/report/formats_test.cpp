#include "tests/report/saved_report.h"

namespace cuvet::test {
namespace {

namespace fs = std::filesystem;
using testing::EndsWith;

using Text = SavedReport;

TEST_F(Text, ShowsCauseSourceEvidenceAndFix) {
  const Outcome outcome = report();
  EXPECT_EQ(outcome.status, 66);
  EXPECT_EQ(outcome.out, R"(error[count-not-bytes]: 30720 is a number of doubles, but cudaMalloc takes bytes
  --> src/grid.cu:27 in clone
27 |   cudaMalloc(&d_from, size);
   = `d_from` is a `double*`, so this holds 3840 of the 30720 elements
   = kernel `duplicate` read past its end (grid.cu:14)
   = called from grid.cu:44 in main
  fix: multiply by sizeof(double)

error[shallow-copy]: the host follows `orders[0].items`, which points into the device
   --> vendor/orders.cu:108 in shop::total
108 |     sum += orders[0].items[i];
    = happened 3 times
   fix: copy the items too

warning[leak]: 4096 bytes are never freed
  --> app in setup
  fix: call cudaFree

note: compile with `nvcc -g -lineinfo` to get source lines and variable names
cuvet: 2 errors, 1 warning | NVIDIA H100 | 1 of 1 kernels checked
)");
}

TEST_F(Text, PlacesWithOneLabelShareALine) {
  Json& related = sample["findings"][0]["related"];
  related.push_back({{"label", "same size"}, {"location", {{"file", "lib/io.cu"}, {"line", 100}}}});
  related.push_back({{"label", "somewhere"}});
  related.push_back({{"label", "same size"}, {"location", {{"file", "src/grid.cu"}, {"line", 44}}}});
  EXPECT_THAT(report().out, HasSubstr("   = same size (grid.cu:44, lib/io.cu:100)\n   = somewhere\n  fix:"));
}

TEST_F(Text, SaysWhatWentUncheckedAndWhy) {
  sample["findings"].clear();
  sample["program"]["signal"] = 11;
  sample["coverage"]["dropped_accesses"] = 12;
  sample["coverage"]["kernel_names"]["library"] = {"gemm"};
  for (const char* name : {"a", "b"}) {
    sample["coverage"]["kernels_unchecked"].push_back({{"name", name}, {"reason", "no PTX"}, {"remedy", "use -arch"}});
  }
  EXPECT_EQ(report().out,
            "cuvet: kernels `a`, `b` ran without checks: no PTX; use -arch\n"
            "cuvet: no findings, but not fully checked | NVIDIA H100 | 1 of 4 kernels checked (1 in libraries) | "
            "12 bad accesses dropped | ended by SIGSEGV\n");
}

TEST_F(Text, QuietPrintsNothingForACleanRun) {
  EXPECT_THAT(report({"--quiet"}).out, EndsWith("fix: call cudaFree\n\n"));
  sample["findings"].clear();
  EXPECT_EQ(report({"--quiet"}).out, "");
}

TEST_F(Text, IsColouredOnATerminalUnlessNoColorIsSet) {
  CUVET_NEED_TOOL("script");
  EXPECT_THAT(report().out, Not(HasSubstr("\x1b[")));
  environment = {{"TERM", "xterm"}, {"SHELL", "/bin/sh"}, {"CUVET", CUVET_COMMAND}};
  const std::vector<std::string> on_terminal{"script", "-qc", "\"$CUVET\" report saved.json", "/dev/null"};
  EXPECT_THAT(tool(on_terminal).out, HasSubstr("\x1b[1;31merror[count-not-bytes]\x1b[0m"));
  environment["NO_COLOR"] = "1";
  EXPECT_THAT(tool(on_terminal).out, AllOf(HasSubstr("error[count-not-bytes]"), Not(HasSubstr("\x1b["))));
}

TEST_F(Text, SpellsOutControlCharacters) {
  make_hostile();
  const std::string text = report().out;
  EXPECT_THAT(text, HasSubstr(R"(&"]]>\x1b[2J\r\n::error::%0A,\u202e\uffff{0})"));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\r")), Not(HasSubstr("\n::"))));
}

TEST_F(Text, KeepsQuotesBackslashesAndOtherAlphabets) {
  sample["findings"][0]["message"] = R"(printf("größe 大小\n", '\\'))";
  EXPECT_THAT(report().out, HasSubstr(R"(: printf("größe 大小\n", '\\'))"));
}

using JsonFormat = SavedReport;

TEST_F(JsonFormat, SurvivesARoundTrip) {
  make_hostile();
  const std::string first = rendered("--json");
  const Json written = Json::parse(first);
  EXPECT_EQ(written["findings"][0]["message"], sample["findings"][0]["message"]);
  EXPECT_EQ(written["findings"][0]["buffer"], sample["findings"][0]["buffer"]);
  EXPECT_TRUE(written["findings"][2]["location"].at("line").is_null());
  sample = written;
  EXPECT_EQ(rendered("--json"), first);
}

TEST_F(JsonFormat, MatchesThePublishedSchema) {
  CUVET_NEED_TOOL("check-jsonschema");
  write("schema.json", cuvet({"--generate", "schema"}).out);
  write("cuvet.toml", "[[suppress]]\nrule = 'leak'\nreason = 'known'\n");
  report({"--json", "good.json"});
  const Outcome good = tool({"check-jsonschema", "--schemafile", "schema.json", "good.json"});
  EXPECT_EQ(good.status, 0) << good.out << good.err;
  sample["findings"][0].erase("rule");
  write("bad.json", sample.dump());
  EXPECT_EQ(tool({"check-jsonschema", "--schemafile", "schema.json", "bad.json"}).status, 1);
}

TEST_F(JsonFormat, BadFilesAreNamedWithTheCause) {
  const auto changed = [&](const char* pointer, const Json& value) {
    Json json = sample;
    json[Json::json_pointer(pointer)] = value;
    return json.dump();
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "the file is empty"},
      {sample.dump().substr(0, 300), "the JSON is truncated"},
      {"<testsuites/>", "not valid JSON, at byte 1"},
      {R"({"version": "2.1.0", "runs": []})", "not a cuvet report"},
      {std::string(100000, '[') + std::string(100000, ']'), "not a cuvet report"},
      {R"({"format": 1})", "/command is missing"},
      {changed("/format", 2), "report format 2 is newer"},
      {changed("/findings/1/location/line", -3), "/findings/1/location/line is not a whole number in range"},
      {changed("/findings/0/severity", "fatal"), "/findings/0/severity is not one of warning, error"},
      {changed("/findings", nullptr), "/findings is not an array"}};
  for (const auto& [text, cause] : cases) {
    write("bad.json", text);
    expect_refusal(cuvet({"report", "bad.json"}), "cannot read bad.json: " + cause);
  }
  expect_refusal(cuvet({"report", "absent.json"}), "absent.json: No such file");
  expect_refusal(cuvet({"report", ".git"}), ".git: Is a directory");
}

using Sarif = SavedReport;

TEST_F(Sarif, HasWhatGitHubImports) {
  Json run = Json::parse(rendered("--sarif"))["runs"][0];
  ASSERT_EQ(run["results"].size(), 3U);
  Json result = run["results"][0];
  EXPECT_EQ(result["ruleId"], "count-not-bytes");
  EXPECT_EQ(result["level"], "error");
  EXPECT_EQ(result["partialFingerprints"]["primaryLocationLineHash"], "00000000000000a1");
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "src/grid.cu");
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["region"]["startLine"], 27);
  EXPECT_EQ(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 14);
  EXPECT_EQ(result["codeFlows"][0]["threadFlows"][0]["locations"][0]["location"]["message"]["text"],
            "src/grid.cu:44 in main");
  EXPECT_EQ(run["results"][2]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "app");
  for (Json& rule : run["tool"]["driver"]["rules"]) {
    EXPECT_EQ(rule["help"]["markdown"], cuvet({"explain", rule["id"]}).out);
  }
}

TEST_F(Sarif, EscapesPathsLinksAndPlaceholders) {
  sample["findings"][0]["location"]["file"] = "my src/a#1:é.cu";
  sample["findings"][0]["message"] = "a[1] table[3](2) {0}";
  Json result = Json::parse(rendered("--sarif"))["runs"][0]["results"][0];
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20src/a%231%3A%C3%A9.cu");
  EXPECT_THAT(result["message"]["text"].get<std::string>(), testing::StartsWith(R"(a[1] table[3\](2) {{0}})"));
}

TEST_F(SavedReport, CodeQualityHasAPlaceAndAFingerprintForEachFinding) {
  multiply_findings(2);
  Json issues = Json::parse(rendered("--gitlab"));
  ASSERT_EQ(issues.size(), 2U);
  EXPECT_EQ(issues[1]["check_name"], "count-not-bytes");
  EXPECT_EQ(issues[1]["severity"], "critical");
  EXPECT_EQ(issues[1]["location"], Json::parse(R"({"path": "src/grid.cu", "lines": {"begin": 2}})"));
  EXPECT_NE(issues[0]["fingerprint"], issues[1]["fingerprint"]);
}

class Junit : public SavedReport {
 protected:
  std::string query(const std::string& xpath, std::vector<std::string> options = {}) const {
    options.insert(options.end(), {"--junit", "junit.xml"});
    report(options);
    const Outcome outcome = tool({"xmllint", "--xpath", xpath, "junit.xml"});
    EXPECT_EQ(outcome.err, "");
    return outcome.out.substr(0, outcome.out.rfind('\n'));
  }
};

TEST_F(Junit, FailsAsTheGateDoes) {
  CUVET_NEED_TOOL("xmllint");
  const std::string counts = "concat(count(//testcase), count(//failure), //testsuite/@failures, count(//error))";
  EXPECT_EQ(query(counts), "4220");
  EXPECT_EQ(query(counts, {"--fail-on", "warning"}), "4330");
  sample["coverage"]["gaps"] = {"an event source was lost"};
  EXPECT_EQ(query(counts, {"--fail-on", "never"}), "4001");
  EXPECT_EQ(query(counts, {"--fail-on", "never", "--allow-unchecked"}), "4000");
}

TEST_F(Junit, HasDistinctNamesAndKeepsText) {
  CUVET_NEED_TOOL("xmllint");
  make_hostile();
  sample["findings"].push_back(sample["findings"][0]);
  EXPECT_EQ(query("count(//testcase[@name = preceding::testcase/@name])"), "0");
  EXPECT_THAT(query("string(//failure/@message)"), testing::StartsWith("a</script><img src=x onerror=alert(1)>&\"]]>"));
}

class GitHub : public SavedReport {
 protected:
  GitHub() { environment = {{"GITHUB_ACTIONS", "true"}, {"GITHUB_STEP_SUMMARY", folder / "summary.md"}}; }
};

TEST_F(GitHub, AnnotatesAndAppendsToTheSummary) {
  write("summary.md", "earlier\n");
  EXPECT_THAT(report().err, AllOf(HasSubstr("\n::error file=src/grid.cu,line=27,title=cuvet count-not-bytes::30720 is"),
                                  HasSubstr("\n::warning title=cuvet leak::4096 bytes are never freed%0Afix: call")));
  EXPECT_THAT(read("summary.md"), AllOf(testing::StartsWith("earlier\n"), HasSubstr("cudaMalloc(&amp;d_from, size)")));
  EXPECT_EQ(report({"--no-github"}).err, "");
}

TEST_F(GitHub, KeepsToItsLimits) {
  multiply_findings(5000);
  const std::string log = report().err;
  EXPECT_EQ(occurrences(log, "::error "), 10U);
  EXPECT_THAT(log, HasSubstr("4990 more findings"));
  EXPECT_LT(read("summary.md").size(), 1U << 20);
}

TEST_F(GitHub, UsersTextStartsNoCommandOrElement) {
  make_hostile();
  const std::string log = report().err;
  EXPECT_EQ(occurrences(log, "\n::"), 4U);
  EXPECT_THAT(log, HasSubstr(R"(\r\n%3A%3Aerror%3A%3A%250A%2C)"));
  EXPECT_THAT(read("summary.md"), AllOf(HasSubstr("&lt;img"), Not(HasSubstr("<img"))));
}

using Outputs = SavedReport;

TEST_F(Outputs, NamesAreExpanded) {
  environment["JOB"] = "nightly";
  report({"--json", "%q{JOB}-100%%.json"});
  EXPECT_TRUE(exists("nightly-100%.json"));
  const Outcome shell = tool({"sh", "-c", "echo $$; exec \"$0\" report saved.json --log-file %p", CUVET_COMMAND});
  EXPECT_THAT(read(shell.out.substr(0, shell.out.find('\n'))), HasSubstr("2 errors"));
  expect_refusal(report({"--json", "%q{CUVET_UNSET}.json"}), "the variable CUVET_UNSET is not set");
  expect_refusal(report({"--json", "50%.json"}), "a % in an output name");
  expect_refusal(report({"--json", "same", "--html", "./same"}), "two outputs would both be written to");
}

TEST_F(Outputs, StandardOutputHoldsOnlyTheFormat) {
  for (const char* name : {"-", "/dev/stdout"}) {
    const Outcome outcome = report({"--json", name});
    EXPECT_EQ(Json::parse(outcome.out)["findings"].size(), 3U);
    EXPECT_THAT(outcome.err, HasSubstr("2 errors"));
  }
}

TEST_F(Outputs, AFileIsReplacedThroughItsLinkAndKeepsItsMode) {
  write("real.json", "old");
  fs::permissions(folder / "real.json", fs::perms(0640));
  fs::create_symlink("real.json", folder / "link.json");
  fs::create_hard_link(folder / "real.json", folder / "held-by-a-reader");
  report({"--json", "link.json"});
  EXPECT_EQ(read_json("real.json")["format"], 1);
  EXPECT_EQ(fs::status(folder / "real.json").permissions(), fs::perms(0640));
  EXPECT_EQ(read("held-by-a-reader"), "old");
}

TEST_F(Outputs, AFullDiskBeatsFindingsAndSparesTheOtherOutputs) {
  expect_refusal(report({"--json", "/dev/full", "--html", "page.html"}), "/dev/full: No space left on device");
  EXPECT_TRUE(exists("page.html"));
}

TEST_F(Outputs, AWriteThatFailsHalfWayLeavesTheOldFile) {
  write("out/page.html", "old");
  report();
  const char* limited = "ulimit -f 4; exec \"$0\" report saved.json --html out/page.html";
  expect_refusal(tool({"sh", "-c", limited, CUVET_COMMAND}), "cannot write out/page.html: File too large");
  EXPECT_EQ(read("out/page.html"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "out"), {}), 1);
}

class Html : public SavedReport {
 protected:
  void SetUp() override {
    for (const char* name : {"google-chrome", "chromium"}) {
      if (!find_tool(name).empty()) browser_ = name;
    }
    if (browser_.empty()) GTEST_SKIP() << "Chromium is not installed";
  }

  // Loads the page, with no network, and gives what the script returns.
  Json evaluate(const std::string& script) {
    write("page.html", rendered("--html") + R"(<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const visible = () => all('.finding').filter((card) => card.offsetHeight > 0).length;
      const choose = (id, value) => {
        Object.assign(document.getElementById(id), {value}).dispatchEvent(new Event('input', {bubbles: true}));
        return visible();
      };
      document.documentElement.textContent = JSON.stringify((() => {)" +
                           script + "})()).replaceAll('<', '\\\\u003c');</script>");
    environment["HOME"] = folder.path();
    const Outcome page =
        tool({browser_, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
              "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://" + (folder / "page.html").string()});
    const std::size_t begin = page.out.find('{'), end = page.out.rfind('}');
    return Json::parse(page.out.substr(begin, end + 1 - begin));
  }

 private:
  std::string browser_;
};

TEST_F(Html, DrawsTheMistakesFiltersAndSwitchesTheme) {
  Json page = evaluate(R"(
    const width = (selector) => all(selector)[0].getBBox().width;
    const background = () => getComputedStyle(document.body).backgroundColor;
    const before = background();
    document.getElementById('theme').click();
    return {
      scale: Math.round(width('.buffer .accessed') / width('.buffer .allocated')),
      overrun: Math.round(width('.buffer .outside') / width('.buffer .allocated')),
      pointer: all('.crossing .name')[0].firstChild.data,
      line: all('.source .marked')[0].firstChild.textContent,
      markers: all('.timeline .marker').length,
      themed: background() !== before,
      outside: all('[src], [href]').length,
      shown: [visible(), choose('state', 'error'), choose('search', 'VENDOR total'), choose('rule', 'leak')],
    };)");
  EXPECT_EQ(page, Json::parse(R"({"scale": 8, "overrun": 7, "pointer": "orders[0].items", "line": "27", "markers": 2,
                                  "themed": true, "outside": 0, "shown": [3, 2, 1, 0]})"));
}

TEST_F(Html, UsersTextStaysText) {
  make_hostile();
  Json page = evaluate(R"(return {
    images: all('img').length,
    scripts: all('script').length,
    text: all('.message')[0].textContent.startsWith('a<' + '/script><img src=x onerror=alert(1)>&"]]>\\u{1b}[2J'),
  };)");
  EXPECT_EQ(page, Json::parse(R"({"images": 0, "scripts": 3, "text": true})"));
}

TEST_F(Html, AThousandFindingsAreListedAndOnlyTheOpenOnesBuilt) {
  multiply_findings(1000);
  EXPECT_EQ(evaluate("return {cards: visible(), bodies: all('.body').length, found: choose('search', 'grid.cu:777')};"),
            Json::parse(R"({"cards": 1000, "bodies": 10, "found": 1})"));
}

}  // namespace
}  // namespace cuvet::test
