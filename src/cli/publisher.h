#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "src/cli/options.h"
#include "src/cli/output_file.h"
#include "src/cli/surroundings.h"
#include "src/report/text.h"

namespace cuvet {

// Sends a report to every output that the options and the CI system ask for.
class Publisher {
 public:
  // Throws if an output could not be written, so that nobody learns it after a long run. The text goes to the
  // descriptor `terminal`, unless there is a log file.
  Publisher(const Options& options, const std::optional<Rank>& rank, int terminal);

  void print(const ReportedFinding& finding, const Report& report);
  // Whether everything was written. An output that fails is named on standard error, and does not stop the others.
  bool publish(const Report& report);

 private:
  void write_text(const std::string& text);
  void write_for_github(const Report& report);
  template <typename Write>
  bool attempt(Write write);

  const Options& options_;
  int terminal_;
  TextStyle style_;
  std::map<Format, OutputFile> files_;
  bool log_started_ = false;
  std::set<std::string> failures_;
};

// Says on standard error why cuvet fails.
void complain(std::string_view message);

}  // namespace cuvet
