#pragma once

#include <deque>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "rules/finding.h"
#include "rules/model/call.h"
#include "rules/program_info.h"

namespace cuvet::rules {

// Tells one rule's findings apart. Usually a source line, with whatever else matters to the rule.
struct Key {
  std::uint64_t line = 0, detail = 0, more = 0;
  auto operator<=>(const Key&) const = default;
};

// Holds the findings. A draft gathers consequences like any other, but shows only once it is published.
class FindingLog {
 public:
  explicit FindingLog(ProgramInfo& program) : program_(program) {}

  // The same number for all stacks that end in one line of the user's code.
  std::uint64_t line_of(StackId stack);
  std::uint64_t line_of(const Location& location);

  Finding* find(std::string_view rule, const Key& key);
  // The reference stays valid.
  Finding& draft(std::string_view rule, const Key& key, const Place& place);
  // Makes another key lead to the same finding.
  void alias(const Key& key, Finding& finding) { by_key_.try_emplace({finding.rule, key}, &finding); }
  void publish(Finding& finding);

  // Errors first, each kind in the order of its causes.
  std::vector<Finding> sorted() const;
  std::size_t published() const { return published_.size(); }
  // When the last error was caused; 0 if there is none.
  std::uint64_t last_error_ns() const;

 private:
  ProgramInfo& program_;
  std::deque<Finding> findings_;
  std::vector<const Finding*> published_;
  std::map<std::pair<std::string_view, Key>, Finding*> by_key_;
  std::unordered_map<StackId, std::uint64_t> stack_lines_;
  std::map<std::tuple<std::string, std::uint32_t, std::string>, std::uint64_t> lines_;
};

// Adds a related place, unless it is there already or the finding has enough.
void relate(Finding& finding, std::string label, const Location& location);
// Puts a finding at a line that has no stack, and keeps its old place as a related one.
void move_to(Finding& finding, const Location& location, std::string old_label);
// Adds a note, unless it is there already or the finding has enough.
void add_note(Finding& finding, std::string note);

}  // namespace cuvet::rules
