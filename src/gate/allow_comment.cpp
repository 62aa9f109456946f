#include "src/gate/allow_comment.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "src/gate/spelling.h"

namespace cuvet {
namespace {

std::string_view trimmed(std::string_view text, std::string_view junk = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

bool consume(std::string_view& text, std::string_view word) {
  text = trimmed(text);
  if (!text.starts_with(word)) return false;
  text.remove_prefix(word.size());
  return true;
}

struct AllowComment {
  std::string rules, reason;
  bool alone = false;  // no code stands before it
};

std::optional<AllowComment> parse(std::string_view line) {
  const std::size_t mark = line.find("cuvet:");
  const std::size_t opening = std::min(line.find("//"), line.find("/*"));
  if (mark == std::string_view::npos || opening > mark) return std::nullopt;
  std::string_view rest = line.substr(mark);
  if (!consume(rest, "cuvet:") || !consume(rest, "allow") || !consume(rest, "(")) return std::nullopt;
  const std::size_t close = rest.find(')');
  if (close == std::string_view::npos) return std::nullopt;
  return AllowComment{std::string(rest.substr(0, close)), std::string(trimmed(rest.substr(close + 1), " \t:-*/")),
                      trimmed(line.substr(0, opening)).empty()};
}

void apply_at(const Location& place, ReportedFinding& finding, const Excerpts& excerpts) {
  for (const std::uint32_t line : {place.line, place.line - 1}) {
    const std::string* text = find_line(excerpts, place.file, line);
    const auto comment = text != nullptr ? parse(*text) : std::nullopt;
    if (!comment || (line != place.line && !comment->alone)) continue;
    const std::string origin = fmt::format("{}:{}", place.file, line);
    std::istringstream list(comment->rules);
    for (std::string word; std::getline(list, word, ',');) {
      const std::string_view rule = trimmed(word);
      if (rule == finding.rule) {
        finding.suppressed = {origin, comment->reason};
      } else if (std::count(rule_names().begin(), rule_names().end(), rule) == 0) {
        const auto note =
            fmt::format("the comment at {} allows an {}", origin, unknown_name("rule", rule, rule_names()));
        if (std::count(finding.notes.begin(), finding.notes.end(), note) == 0) finding.notes.push_back(note);
      }
    }
  }
}

}  // namespace

void apply_allow_comments(ReportedFinding& finding, const Excerpts& excerpts) {
  apply_at(finding.location, finding, excerpts);
  for (const auto& frame : finding.stack) {
    if (!finding.suppressed) apply_at(frame, finding, excerpts);
  }
}

}  // namespace cuvet
