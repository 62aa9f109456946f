#include "src/debuginfo/names.h"

#include <fmt/format.h>

#include <cctype>

#include "ptx/demangle.h"

namespace cuvet::debuginfo {
namespace {

constexpr auto kNone = std::string_view::npos;

// An operator's name holds brackets that pair with nothing. Gives its length, if `text` starts with one.
std::size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord) || text.size() == kWord.size() || is_identifier_character(text[kWord.size()])) return 0;
  const std::string_view rest = text.substr(kWord.size());
  if (starts_with_any(rest, {"()", "[]"})) return kWord.size() + 2;
  if (rest.starts_with(' ')) return kWord.size() + std::min(rest.find('('), rest.size());
  const std::size_t signs = std::min(rest.find_first_not_of("<>=!+-*/%&|^~,"), rest.size());
  return kWord.size() + signs + (rest.substr(signs).starts_with(" <") ? 1 : 0);
}

std::size_t find_outside_brackets(std::string_view text, std::string_view wanted) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i == 0 || !is_identifier_character(text[i - 1])) i += operator_length(text.substr(i));
    if (i >= text.size()) break;
    if (depth == 0 && text.substr(i).starts_with(wanted)) return i;
    if (std::string_view("(<[{").find(text[i]) != kNone) ++depth;
    if (std::string_view(")>]}").find(text[i]) != kNone) --depth;
  }
  return kNone;
}

void erase_all(std::string& text, std::string_view part) {
  for (std::size_t at = 0; (at = text.find(part, at)) != kNone;) text.erase(at, part.size());
}

// The comma-separated list in the brackets that open at `open`.
std::vector<std::string_view> list_at(std::string_view text, std::size_t open, char close) {
  const std::size_t end = text.rfind(close);
  if (open == kNone || end == kNone || end <= open + 1) return {};
  return split_outside_brackets(text.substr(open + 1, end - open - 1), ",");
}

}  // namespace

bool is_identifier_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  return first == kNone ? std::string_view() : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string demangle(std::string_view symbol) {
  // What follows is a symbol version, or the compiler's mark on a copy (".cold", ".isra.0").
  std::string name = ptx::demangle(std::string(symbol.substr(0, symbol.find_first_of("@."))));
  erase_all(name, "(anonymous namespace)::");
  for (std::size_t tag; (tag = name.find("[abi:")) != kNone;)
    name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
  return name;
}

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at; (at = find_outside_brackets(text, separator)) != kNone;
       text.remove_prefix(at + separator.size())) {
    parts.push_back(trim(text.substr(0, at)));
  }
  parts.push_back(trim(text));
  return parts;
}

Signature signature_of(std::string_view symbol) {
  const std::string whole = demangle(symbol);
  Signature signature;
  std::string_view rest = whole;
  const std::string_view head = trim(rest.substr(0, find_outside_brackets(rest, "(")));
  if (find_outside_brackets(head, " ") != kNone) {
    const std::size_t name = split_outside_brackets(head, " ").back().data() - head.data();
    signature.result = trim(rest.substr(0, name));
    rest.remove_prefix(name);
  }
  bool in_lambda = false;
  for (const std::string_view scope : split_outside_brackets(rest, "::")) {
    const std::size_t open = find_outside_brackets(scope, "(");
    const auto parameters = list_at(scope, open, ')');
    signature.parameters.assign(parameters.begin(), parameters.end());
    if (in_lambda && scope.starts_with("operator()")) continue;
    in_lambda = starts_with_any(scope, {"{lambda", "$_"});
    if (!signature.name.empty()) signature.name += "::";
    signature.name += in_lambda ? "lambda" : scope.substr(0, open);
  }
  return signature;
}

std::string_view unqualified(std::string_view name) { return split_outside_brackets(name, "::").back(); }

std::string_view base_name(std::string_view name) {
  const std::string_view last = unqualified(name);
  return last.substr(0, find_outside_brackets(last, "<"));
}

std::vector<std::string_view> template_arguments(std::string_view name) {
  const std::string_view last = unqualified(name);
  return list_at(last, find_outside_brackets(last, "<"), '>');
}

std::string builtin_spelling(std::string_view name) {
  const auto words = split_outside_brackets(name, " ");
  const auto is_integer_word = [](std::string_view word) {
    return is_one_of(word, {"unsigned", "signed", "short", "long", "int"});
  };
  if (!std::ranges::all_of(words, is_integer_word)) return std::string(name);
  const auto count = [&](std::string_view word) { return std::ranges::count(words, word); };
  const char* width = count("short") > 0  ? "short"
                      : count("long") > 1 ? "long long"
                      : count("long") > 0 ? "long"
                                          : "int";
  return std::string(count("unsigned") > 0 ? "unsigned " : "") + width;
}

std::string display_name(std::string_view name) {
  constexpr std::size_t kLongestArguments = 32;
  std::vector<std::string> scopes;
  for (const std::string_view scope : split_outside_brackets(name, "::")) {
    if (starts_with_any(scope, {"THRUST_", "CUB_", "_V_", "__cxx11"}) && !scopes.empty()) continue;
    std::vector<std::string> arguments;
    for (const std::string_view argument : template_arguments(scope)) arguments.push_back(builtin_spelling(argument));
    const std::string list = fmt::format("{}", fmt::join(arguments, ", "));
    const bool involved = list.size() > kLongestArguments || contains_any(list, {"<", "(", "{"});
    scopes.push_back(list.empty() ? std::string(scope)
                                  : fmt::format("{}<{}>", base_name(scope), involved ? "..." : list));
  }
  return fmt::format("{}", fmt::join(scopes, "::"));
}

std::string canonical_spelling(std::string_view name) {
  std::string result;
  for (std::string_view scope : split_outside_brackets(name, "::")) {
    if (scope == "(anonymous namespace)") continue;
    // The demangler writes a function's parameters before its local types, and a suffix after a number.
    scope = scope.substr(0, find_outside_brackets(scope, "("));
    if (!scope.empty() && std::isdigit(static_cast<unsigned char>(scope[0])) != 0)
      scope = scope.substr(0, scope.find_first_of("uUlL"));
    result += builtin_spelling(base_name(scope));
    for (const std::string_view argument : template_arguments(scope))
      result += "<" + canonical_spelling(argument) + ">";
    result += "::";
  }
  erase_all(result, " ");
  return result;
}

}  // namespace cuvet::debuginfo
