// cuvet with the tools around it: shells, CTest, job launchers, packages and CI systems.

#include "tests/command/steps.h"

namespace cuvet::test {
namespace {

namespace fs = std::filesystem;

// The same two mistakes, one of them in two tests, and two tests that have none.
constexpr std::string_view kProject = R"(
cmake_minimum_required(VERSION 3.22)
project(sample NONE)
include(CTest)
add_test(NAME clean COMMAND ${CMAKE_SOURCE_DIR}/steps fill)
add_test(NAME no_cuda COMMAND true)
add_test(NAME first COMMAND ${CMAKE_SOURCE_DIR}/steps big-block)
add_test(NAME second COMMAND ${CMAKE_SOURCE_DIR}/steps empty-grid big-block)
)";

class Integration : public Steps {
 protected:
  void must(const std::vector<std::string>& command) const {
    const Outcome outcome = tool(command);
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }

  // The command at `prefix` diagnoses a program, and takes nothing from the build tree.
  void expect_working_install(const fs::path& prefix) const {
    const RunOptions here{folder.path()};
    const Outcome outcome = run({prefix / "bin/cuvet", "./steps", "big-block"}, here);
    EXPECT_EQ(outcome.status, 66) << outcome.err;
    EXPECT_THAT(run({prefix / "bin/cuvet", "sh", "-c", "cat /proc/self/maps /proc/$PPID/maps"}, here).out,
                AllOf(HasSubstr((prefix / "lib/cuvet/libcuvet_").string()), Not(HasSubstr(CUVET_BUILD_DIR "/"))));
    for (const char* file : {"share/man/man1/cuvet.1", "share/bash-completion/completions/cuvet",
                             "share/doc/cuvet/docs/report.schema.json", "lib/cmake/cuvet/cuvetConfig.cmake"}) {
      EXPECT_GT(fs::file_size(prefix / file), 100U);
    }
  }

  fs::path package(const std::string& generator, const std::string& extension) const {
    must({"cpack", "--config", std::string(CUVET_BUILD_DIR) + "/CPackConfig.cmake", "-G", generator, "-B",
          folder / "packages"});
    for (const auto& entry : fs::directory_iterator(folder / "packages")) {
      if (entry.path().extension() == extension) return entry;
    }
    throw std::runtime_error("CPack made no package");
  }

  // Runs the shell commands of a CI file, with this build on PATH.
  Outcome replay(const std::string& system) {
    environment["PATH"] = fs::path(CUVET_COMMAND).parent_path().string() + ':' + getenv("PATH");
    write("CMakeLists.txt", kProject);
    const fs::path python = fs::canonical(find_tool("check-jsonschema")).parent_path() / "python3";
    return tool({python, kRepository / "tests/command/replay_ci.py", system});
  }
};

TEST_F(Integration, AProcessTreeGivesOneFindingPerCauseWithItsCommands) {
  write("CMakeLists.txt", kProject);
  must({"cmake", "-B", "build"});
  const Outcome outcome = cuvet({"--json", "report.json", "ctest", "--test-dir", "build", "-j8"});
  EXPECT_EQ(outcome.status, 66);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("cuvet: 2 errors"), HasSubstr("steps empty-grid big-block`")));
  std::multiset<std::size_t> commands;
  const Json report = read_json("report.json");
  for (const Json& finding : report["findings"]) commands.insert(finding["commands"].size());
  EXPECT_THAT(commands, testing::ElementsAre(1, 2));
}

TEST_F(Integration, CTestTakesItForACudaSanitizer) {
  write("CMakeLists.txt", kProject);
  must({"cmake", "-B", "build", "-DMEMORYCHECK_TYPE=CudaSanitizer",
        std::string("-DMEMORYCHECK_COMMAND=") + CUVET_COMMAND});
  const Outcome outcome = tool({"ctest", "--test-dir", "build", "-T", "memcheck", "--output-on-failure"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("2 tests failed out of 4"), HasSubstr("Error: launch-config - 3\n")));
  EXPECT_EQ(occurrences(outcome.out, "Defects: "), 2U) << outcome.out;
}

TEST_F(Integration, AnInstallWorksAndItsCMakePackageAddsTests) {
  must({"cmake", "--install", CUVET_BUILD_DIR, "--prefix", folder / "first place"});
  fs::rename(folder / "first place", folder / "prefix");
  expect_working_install(folder / "prefix");
  write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.22)
    project(sample NONE)
    enable_testing()
    find_package(cuvet 0.1 REQUIRED)
    cuvet_add_test(NAME clean COMMAND program fill leak)
    cuvet_add_test(NAME no_cuda COMMAND true)
    cuvet_add_test(NAME mistake COMMAND ./steps big-block WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    cuvet_add_test(NAME strict COMMAND program leak OPTIONS --fail-on warning)
    add_executable(program IMPORTED)
    set_target_properties(program PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/steps)
  )");
  must({"cmake", "-B", "build", "-DCMAKE_PREFIX_PATH=" + (folder / "prefix").string()});
  EXPECT_THAT(
      tool({"ctest", "--test-dir", "build", "--output-on-failure"}).out,
      AllOf(HasSubstr("2 tests failed out of 4"), HasSubstr("error[launch-config]"), HasSubstr("warning[leak]")));
}

TEST_F(Integration, TheTarballBringsItsLibrariesAndTheirNotices) {
  CUVET_NEED_TOOL("dpkg-query");
  fs::create_directory(folder / "my tools");
  must({"tar", "-xf", package("TGZ", ".gz"), "-C", "my tools", "--strip-components=1"});
  expect_working_install(folder / "my tools");
  std::istringstream libraries(tool({"ldd", "my tools/bin/cuvet"}).out);
  for (std::string line; std::getline(libraries, line);) {
    EXPECT_THAT(line, testing::ContainsRegex("my tools|ld-linux|vdso|lib(c|m|gcc_s|stdc..)\\.so"));
  }
  EXPECT_TRUE(exists("my tools/lib/cuvet/libunwind.so.8"));
  EXPECT_THAT(read("my tools/share/doc/cuvet/third-party/SOURCES.txt"), HasSubstr("elfutils"));
}

TEST_F(Integration, TheDebDependsOnItsLibraries) {
  CUVET_NEED_TOOL("dpkg-shlibdeps");
  const fs::path deb = package("DEB", ".deb");
  EXPECT_THAT(tool({"dpkg-deb", "--field", deb, "Depends"}).out, AllOf(HasSubstr("libdw1"), HasSubstr("libunwind8")));
  must({"dpkg-deb", "--extract", deb, "root"});
  expect_working_install(folder / "root/usr");
  EXPECT_FALSE(exists("root/usr/lib/cuvet/libunwind.so.8"));
}

TEST_F(Integration, EachMpiRankWritesItsOwnReport) {
  CUVET_NEED_TOOL("mpirun.openmpi");
  // With findings as failures, mpirun would end the other ranks as soon as one is done.
  must({"mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:4", "-n", "4", CUVET_COMMAND,
        "--fail-on", "never", "--json", "run.json", "./steps", "big-block"});
  const Outcome merged = cuvet({"report", "run.rank0.json", "run.rank1.json", "run.rank2.json", "run.rank3.json"});
  EXPECT_EQ(merged.status, 66);
  EXPECT_THAT(merged.out, AllOf(HasSubstr("= on ranks 0-3\n"), HasSubstr("cuvet: 1 error")));
}

TEST_F(Integration, RanksComeFromSlurmAndTorchrunToo) {
  const std::tuple<std::map<std::string, std::string>, const char*, const char*, int> cases[] = {
      {{{"SLURM_PROCID", "5"}, {"SLURM_NTASKS", "8"}}, "a.json", "a.rank5.json", 5},
      {{{"SLURM_PROCID", "1"}, {"RANK", "9"}, {"WORLD_SIZE", "16"}}, "b.json", "b.rank9.json", 9},
      {{{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "1"}}, "c.json", "c.json", 0},
      {{{"RANK", "2"}}, "d%q{RANK}.json", "d2.json", 2},
      {{{"RANK", "2"}, {"JOB", "77"}}, "e%q{JOB}.json", "e77.rank2.json", 2}};
  for (const auto& [variables, name, expanded, rank] : cases) {
    environment = variables;
    cuvet({"--json", name, "./steps", "big-block"});
    EXPECT_EQ(read_json(expanded)["findings"][0]["ranks"], Json::array({rank})) << name;
  }
}

TEST_F(Integration, TheGitHubWorkflowAndActionFailTheJobWithAnnotations) {
  CUVET_NEED_TOOL("check-jsonschema");
  must({"check-jsonschema", "--builtin-schema", "github-actions", kRepository / "action.yml"});
  must({"check-jsonschema", "--builtin-schema", "github-workflows", kRepository / "packaging/ci/github.yml"});
  const Outcome outcome = replay("github");
  EXPECT_EQ(outcome.status, 66) << outcome.err;
  EXPECT_EQ(occurrences(outcome.err, "\n::error file="), 2U);
  EXPECT_EQ(read_json("cuvet-reports/cuvet.sarif")["runs"][0]["results"].size(), 2U);
}

TEST_F(Integration, TheGitLabJobFailsWithItsReports) {
  CUVET_NEED_TOOL("check-jsonschema");
  must({"check-jsonschema", "--builtin-schema", "gitlab-ci", kRepository / "packaging/ci/gitlab.yml"});
  const Outcome outcome = replay("gitlab");
  EXPECT_EQ(outcome.status, 66) << outcome.err;
  EXPECT_EQ(read_json("cuvet-quality.json").size(), 2U);
  EXPECT_THAT(read("cuvet.xml"), HasSubstr("failures=\"2\""));
}

}  // namespace
}  // namespace cuvet::test
