#pragma once

// Takes C++ names apart, as the demangler and the compilers' debug information spell them.

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::debuginfo {

using Words = std::initializer_list<std::string_view>;

inline bool is_one_of(std::string_view text, Words words) { return std::ranges::find(words, text) != words.end(); }
inline bool starts_with_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.starts_with(word); });
}
inline bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}
bool is_identifier_character(char c);
std::string_view trim(std::string_view text);

// A name that is not mangled stays as it is.
std::string demangle(std::string_view symbol);

// The parts between separators that no bracket encloses.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator);

struct Signature {
  std::string result;  // only a template's symbol has it
  std::string name;    // such as "Grid<float>::clear" or "main::lambda"
  std::vector<std::string> parameters;
};
Signature signature_of(std::string_view symbol);

// Of "a::b<c, d>": "b<c, d>", "b", and {"c", "d"}.
std::string_view unqualified(std::string_view name);
std::string_view base_name(std::string_view name);
std::vector<std::string_view> template_arguments(std::string_view name);

// The usual spelling of a built-in type: "unsigned long" for GCC's "long unsigned int". Other names stay as they are.
std::string builtin_spelling(std::string_view name);
// Short enough for a report: without libraries' inline namespaces, and with "<...>" for involved template arguments.
std::string display_name(std::string_view name);
// The same text for each compiler's and the demangler's spelling of one type.
std::string canonical_spelling(std::string_view name);

}  // namespace cuvet::debuginfo
