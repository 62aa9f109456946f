#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "src/report/merge.h"
#include "src/report/report.h"
#include "src/run/run.h"

namespace cuvet {

// Makes the report of one run: names files from the root, reads their excerpts, and merges the processes' findings.
class ReportBuilder {
 public:
  ReportBuilder(Command command, const std::filesystem::path& root, std::optional<std::uint32_t> rank);

  // A finding of the running program, unless another process has shown its cause.
  std::optional<ReportedFinding> preview(const ProcessFinding& found);
  void mark_printed(const ProcessFinding& found, const ReportedFinding& previewed);
  // Holds what previewed findings are rendered with.
  const Report& report() const { return report_; }

  Report finish(const RunResult& result) &&;

 private:
  ReportedFinding adopt(const ProcessFinding& found);
  void adopt(Location& place, std::uint32_t context_lines);
  const std::string& name_from_root(const std::string& file);
  const std::vector<std::string>& lines_of(const std::string& file);

  Report report_;
  Causes previewed_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::string>> printed_;  // by process and finding
  std::map<std::string, std::string> names_;
  std::map<std::string, std::vector<std::string>> sources_;
};

}  // namespace cuvet
