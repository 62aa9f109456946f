#pragma once

#include "tests/support/workspace.h"

namespace cuvet::test {

// Gives `cuvet report` the sample report, after a test's changes to it.
class SavedReport : public Workspace {
 protected:
  Outcome report(std::vector<std::string> options = {}) const {
    write("saved.json", sample.dump());
    options.insert(options.begin(), {"report", "saved.json"});
    return cuvet(options);
  }

  // The output of one option, such as "--sarif".
  std::string rendered(const std::string& option) const {
    EXPECT_NE(report({option, "rendered"}).status, 125);
    return read("rendered");
  }

  // Replaces the findings with that many errors, each on a line of its own.
  void multiply_findings(int count) {
    Json finding = sample["findings"][0];
    sample["findings"].clear();
    for (int i = 0; i < count; ++i) {
      finding["location"]["line"] = i + 1;
      sample["findings"].push_back(finding);
    }
  }

  // Puts text that would end an element, a script, a line or a workflow command wherever a user's text can be.
  void make_hostile() {
    const std::string text =
        "a</script><img src=x onerror=alert(1)>&\"]]>\x1b[2J\r\n::error::%0A,\xe2\x80\xae\xef\xbf\xbf{0}";
    Json& finding = sample["findings"][0];
    finding["message"] = finding["fix"] = finding["notes"][0] = finding["buffer"]["name"] = text;
    finding["location"]["file"] = finding["location"]["function"] = finding["related"][0]["label"] = text;
    sample["excerpts"][0]["file"] = sample["excerpts"][0]["lines"][1]["text"] = text;
    sample["command"][1] = sample["device_name"] = sample["timeline"]["entries"][1]["name"] = text;
    sample["findings"][1]["crossing"]["pointer"] = text;
    sample["coverage"]["kernels_unchecked"].push_back({{"name", text}, {"reason", text}});
  }

  Json sample = Json::parse(read_file(CUVET_SOURCE_DIR "/tests/report/samples/grid.json"));
};

}  // namespace cuvet::test
