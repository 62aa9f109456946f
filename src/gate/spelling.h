#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

// "unknown rule `leek`; did you mean `leak`?", with the nearest of `known`.
std::string unknown_name(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

const std::vector<std::string>& rule_names();
// The rules that a name or glob stands for. Throws if there is none.
std::vector<std::string> rules_matching(const std::string& glob);

bool matches_glob(const std::string& glob, const std::string& text);

}  // namespace cuvet
