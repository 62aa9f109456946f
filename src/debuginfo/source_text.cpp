#include "src/debuginfo/source_text.h"

#include <cctype>
#include <filesystem>
#include <fstream>
#include <optional>

#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr std::uintmax_t kMaxFileSize = 16 << 20;

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

std::size_t just_past(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t at = text.find(end, from);
  return at == kNone ? text.size() : at + end.size();
}

// Just past the literal that opens at `at`, or `at` if none does.
std::size_t literal_end(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const char before = at > 0 ? text[at - 1] : ' ';
  if (quote != '"' && (quote != '\'' || std::isxdigit(static_cast<unsigned char>(before)) != 0)) return at;
  if (quote == '"' && before == 'R') {
    const std::string_view delimiter = text.substr(at + 1, text.find('(', at) - at - 1);
    return just_past(text, std::string(")").append(delimiter).append("\""), at);
  }
  std::size_t end = at + 1;
  while (end < text.size() && text[end] != quote && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

// Just past the comment or preprocessor line that opens at `at`, or `at` if none does.
std::size_t comment_end(std::string_view text, std::size_t at) {
  if (text.substr(at).starts_with("/*")) return just_past(text, "*/", at + 2);
  if (!starts_with_any(text.substr(at), {"//", "#"})) return at;
  std::size_t end = just_past(text, "\n", at);
  while (end < text.size() && text[end - 2] == '\\') end = just_past(text, "\n", end);
  return end;
}

// Where the template arguments that open at `at` close, or `at` if that '<' is an operator.
std::size_t template_end(std::string_view code, std::size_t at) {
  if (at == 0 || !is_identifier_character(code[at - 1]) || code.substr(at).starts_with("<<")) return at;
  int depth = 0;
  for (std::size_t i = at; i < code.size() && std::string_view("?|=;").find(code[i]) == kNone; ++i) {
    if (code[i] == '<') ++depth;
    if (code[i] != '>' || code[i - 1] == '-' || --depth > 0) continue;
    const std::string_view rest = trim(code.substr(i + 1));
    return starts_with_any(rest, {"(", "{", "::", "<<<"}) ? i : at;
  }
  return at;
}

// The first `wanted` that no bracket opened in `code` encloses.
std::size_t find_at_top(std::string_view code, std::string_view wanted) {
  int depth = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (depth == 0 && code.substr(i).starts_with(wanted)) return i;
    if (code[i] == '<' && depth == 0) i = template_end(code, i);
    if (std::string_view("([{").find(code[i]) != kNone) ++depth;
    if (std::string_view(")]}").find(code[i]) != kNone) --depth;
  }
  return kNone;
}

// If `code` starts with `open`, takes it, what follows and the matching `close` off, and gives what they enclose.
std::optional<std::string_view> take_enclosed(std::string_view& code, std::string_view open, std::string_view close) {
  code = trim(code);
  const std::size_t length = code.starts_with(open) ? find_at_top(code.substr(open.size()), close) : kNone;
  if (length == kNone) return std::nullopt;
  const std::string_view inside = code.substr(open.size(), length);
  code.remove_prefix(open.size() + length + close.size());
  return inside;
}

std::vector<std::size_t> find_word(std::string_view code, std::string_view word) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; !word.empty() && (at = code.find(word, at)) != kNone; at += word.size()) {
    const std::size_t end = at + word.size();
    if ((at == 0 || !is_identifier_character(code[at - 1])) &&
        (end == code.size() || !is_identifier_character(code[end]))) {
      places.push_back(at);
    }
  }
  return places;
}

// The name, with its scopes and template arguments, that `code` ends in.
std::string_view last_name(std::string_view code) {
  code = trim(code);
  std::size_t start = code.size();
  for (int depth = 0; start > 0; --start) {
    const char c = code[start - 1];
    if (depth == 0 && c != '>' && c != ':' && !is_identifier_character(c)) break;
    depth += c == '>' ? 1 : c == '<' ? -1 : 0;
  }
  return code.substr(start);
}

// Whether the variable between these two texts gets a new value. After a type's name it is another variable.
bool is_changed(std::string_view before, std::string_view after) {
  const bool declared = !before.empty() && is_identifier_character(before.back()) && !before.ends_with("else");
  return before.ends_with("++") || before.ends_with("--") ||
         starts_with_any(after, {"++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "<<=", ">>="}) ||
         (after.starts_with('=') && !after.starts_with("==") && !declared);
}

}  // namespace

SourceText::SourceText(std::string text) : text_(std::move(text)), code_(text_), line_starts_{0} {
  for (std::size_t at = 0; (at = text_.find('\n', at)) != kNone;) line_starts_.push_back(++at);
  line_starts_.push_back(text_.size());
  for (std::size_t at = 0; at < text_.size();) {
    if (const std::size_t end = comment_end(text_, at); end != at) {
      for (; at < end; ++at) text_[at] = code_[at] = ' ';
    } else if (const std::size_t past = literal_end(text_, at); past != at) {
      for (; at < past; ++at) code_[at] = '"';
    } else {
      ++at;
    }
  }
}

// Compilers give a call that spans lines any one of them.
std::string_view SourceText::statements_on(std::uint32_t line) const {
  if (line == 0 || line >= line_starts_.size()) return {};
  const std::string_view code = code_;
  const std::string_view own = trim(code.substr(line_starts_[line - 1], line_starts_[line] - line_starts_[line - 1]));
  if (own.empty()) return {};
  const std::size_t first = own.data() - code.data();
  const std::size_t begin = first == 0 ? 0 : code.rfind(';', first - 1) + 1;
  const std::size_t end = own.ends_with('{') ? first + own.size() : just_past(code, ";", first + own.size() - 1);
  // What comes before the last brace that opens a block is another statement's.
  const std::string_view before = code.substr(begin, first - begin);
  std::size_t start = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i] == '{' && find_at_top(before.substr(i + 1), "}") == kNone) start = i + 1;
  }
  return code.substr(begin + start, end - begin - start);
}

std::string SourceText::written(std::string_view part) const {
  std::string result;
  for (std::size_t at = part.data() - code_.data(), end = at + part.size(); at < end; ++at) {
    if (!is_space(code_[at])) {
      result += text_[at];
    } else if (!result.empty() && result.back() != ' ') {
      result += ' ';
    }
  }
  return std::string(trim(result));
}

std::vector<std::string> SourceText::written_list(std::string_view list) const {
  std::vector<std::string> items;
  for (std::size_t comma; (comma = find_at_top(list, ",")) != kNone; list.remove_prefix(comma + 1)) {
    items.push_back(written(list.substr(0, comma)));
  }
  if (!trim(list).empty()) items.push_back(written(list));
  return items;
}

std::vector<std::string> SourceText::launch_arguments(std::string_view statements) const {
  const std::size_t at = statements.find("<<<");
  if (at == kNone || at != statements.rfind("<<<")) return {};
  std::string_view rest = statements.substr(at);
  const auto configuration = take_enclosed(rest, "<<<", ">>>");
  const auto kernel_arguments = take_enclosed(rest, "(", ")");
  const std::string_view kernel = last_name(statements.substr(0, at));
  if (!configuration || !kernel_arguments || kernel.empty()) return {};
  std::vector<std::string> items = written_list(*configuration);
  if (items.size() < 2) return {};
  items.insert(items.begin() + 2, written(*kernel_arguments));
  items.insert(items.begin(), written(kernel));
  return items;
}

std::vector<std::string> SourceText::arguments(std::uint32_t line, std::string_view function) const {
  const std::string_view statements = statements_on(line);
  const auto places = find_word(statements, function);
  if (places.empty() && function == "cudaLaunchKernel") return launch_arguments(statements);
  if (places.size() != 1) return {};
  std::size_t after = places[0] + function.size();
  if (statements.substr(after).starts_with('<') && template_end(statements, after) != after)
    after = template_end(statements, after) + 1;
  std::string_view rest = statements.substr(after);
  take_enclosed(rest, "<<<", ">>>");
  const auto list = take_enclosed(rest, "(", ")");
  return list ? written_list(*list) : std::vector<std::string>();
}

bool SourceText::mentions(std::uint32_t line, std::string_view word) const {
  return !find_word(statements_on(line), word).empty();
}

bool SourceText::in_use(std::uint32_t declared, std::string_view variable, std::uint32_t line) const {
  const std::string_view first = statements_on(declared);
  const std::string_view last = statements_on(line);
  if (first.empty() || last.empty()) return false;
  return last.begin() < first.end() || find_word({first.begin(), last.end()}, variable).size() > 1;
}

std::string SourceText::initializer(std::uint32_t line, std::string_view variable, std::uint32_t last_line) const {
  const std::string_view statements = statements_on(line);
  const auto places = find_word(statements, variable);
  const std::string_view rest = places.empty() ? "" : trim(statements.substr(places[0] + variable.size()));
  if (!rest.starts_with('=')) return {};
  const std::string_view value = rest.substr(1, std::min(find_at_top(rest, ","), find_at_top(rest, ";")) - 1);
  const std::size_t begin = value.data() + value.size() - code_.data();
  const std::size_t end = line_starts_[std::min<std::size_t>(last_line, line_starts_.size() - 1)];
  const std::string_view later = std::string_view(code_).substr(begin, std::max(begin, end) - begin);
  const auto changes = [&](std::size_t at) {
    return is_changed(trim(later.substr(0, at)), trim(later.substr(at + variable.size())));
  };
  return std::ranges::any_of(find_word(later, variable), changes) ? "" : written(value);
}

const SourceText& SourceFiles::operator[](const std::string& path) {
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  // Only a regular file has a size; reading a pipe might never end.
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::string text(error || size > kMaxFileSize ? 0 : size, ' ');
  if (!text.empty()) std::ifstream(path).read(text.data(), static_cast<std::streamsize>(text.size()));
  return files_.emplace(path, std::move(text)).first->second;
}

}  // namespace cuvet::debuginfo
