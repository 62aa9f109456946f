#include "src/gate/spelling.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <stdexcept>

#include "rules/checker.h"

namespace cuvet {
namespace {

std::size_t edit_distance(std::string_view typed, std::string_view name) {
  std::vector<std::size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char character : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (std::tolower(character) == name[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string unknown_name(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  // A part of a name, such as "uninit", is nearer to that name than its edit distance says.
  const auto distance = [name](const std::string& candidate) {
    return std::pair(name.size() < 4 || candidate.find(name) == std::string::npos, edit_distance(name, candidate));
  };
  const auto nearest = std::min_element(known.begin(), known.end(),
                                        [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
  return fmt::format("unknown {} `{}`; did you mean `{}`?", kind, name, *nearest);
}

const std::vector<std::string>& rule_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> list;
    for (const auto& rule : all_rules()) list.emplace_back(rule.name);
    return list;
  }();
  return names;
}

std::vector<std::string> rules_matching(const std::string& glob) {
  std::vector<std::string> names = rule_names();
  std::erase_if(names, [&](const std::string& name) { return !matches_glob(glob, name); });
  if (names.empty()) throw std::runtime_error(unknown_name("rule", glob, rule_names()));
  return names;
}

bool matches_glob(const std::string& glob, const std::string& text) {
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

}  // namespace cuvet
