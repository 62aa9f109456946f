#include "ptx/syntax/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "ptx/parser.h"

namespace cuvet::ptx {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Not <cctype>, whose answers follow the locale of the program that we are loaded into.
constexpr auto kNameCharacters = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) {
    table[c] = is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
  }
  return table;
}();

bool is_name(char c) { return kNameCharacters[static_cast<unsigned char>(c)]; }

bool is_two_character_operator(char first, char second) {
  if (second == '=') return first == '<' || first == '>' || first == '=' || first == '!';
  return first == second && (first == '<' || first == '>' || first == '&' || first == '|');
}

}  // namespace

Lexer::Nested::Nested(Lexer& lexer) : lexer_(lexer) {
  if (++lexer.depth_ > kMaxNesting) lexer.fail(fmt::format("nested more than {} deep", kMaxNesting));
}

std::string_view Lexer::next() {
  const std::string_view passed = token_.text;
  skip_blanks();
  const size_t start = at_;
  token_.line = line_;
  token_.kind = scan();
  token_.text = {text_.data() + start, at_ - start};
  return passed;
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return next();
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

std::string_view Lexer::raw_block() {
  if (!at("{")) fail_expecting("`{`");
  const size_t start = at_;
  size_t end = text_.find('}', start);
  // clang follows each byte of a string with the character as a comment, and that may be a brace.
  for (size_t from = start; end != std::string_view::npos; end = text_.find('}', from)) {
    const std::string_view passed = text_.substr(from, end - from);
    if (passed.find("//", passed.rfind('\n') + 1) == std::string_view::npos) break;
    from = text_.find('\n', end);
  }
  if (end == std::string_view::npos) fail("a section has no closing `}`");
  pass_to(end + 1);
  next();
  return text_.substr(start, end - start);
}

void Lexer::fail_expecting(std::string_view what) const {
  if (at(Token::Kind::End)) fail(fmt::format("expected {}, but the text ends", what));
  fail(fmt::format("expected {}, found {:?}", what, token_.text.substr(0, 60)));
}

void Lexer::fail_at(uint32_t line, std::string_view message) {
  throw Error(fmt::format("PTX line {}: {}", line, message));
}

void Lexer::pass_to(size_t position) {
  line_ += std::count(text_.begin() + at_, text_.begin() + position, '\n');
  at_ = position;
}

void Lexer::skip_blanks() {
  while (true) {
    const char c = ahead();
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      line_ += c == '\n';
      ++at_;
    } else if (c == '/' && ahead(1) == '/') {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else if (c == '/' && ahead(1) == '*') {
      const size_t end = text_.find("*/", at_ + 2);
      if (end == std::string_view::npos) fail_at(line_, "a comment has no end");
      pass_to(end + 2);
    } else {
      return;
    }
  }
}

Token::Kind Lexer::scan() {
  if (at_ == text_.size()) return Token::Kind::End;
  const char first = text_[at_++];
  if (is_digit(first)) {
    scan_number();
    return Token::Kind::Number;
  }
  if (is_name(first) || (first == '%' && is_name(ahead()))) {
    scan_name(true);
    return Token::Kind::Word;
  }
  if (first == '.' && is_name(ahead())) {
    scan_name(false);
    return Token::Kind::Directive;
  }
  if (first == '"') {
    scan_string();
    return Token::Kind::String;
  }
  at_ += is_two_character_operator(first, ahead());
  return Token::Kind::Symbol;
}

void Lexer::scan_name(bool through_dots) {
  while (true) {
    while (is_name(ahead())) ++at_;
    if (through_dots && ahead() == '.' && is_name(ahead(1))) {
      ++at_;
    } else if (ahead() == ':' && ahead(1) == ':') {
      at_ += 2;
    } else {
      return;
    }
  }
}

void Lexer::scan_number() {
  const bool has_prefix = text_[at_ - 1] == '0' && is_name(ahead()) && !is_digit(ahead()) && (ahead() | 0x20) != 'e';
  const auto at_exponent_sign = [&] { return (ahead() == '-' || ahead() == '+') && (text_[at_ - 1] | 0x20) == 'e'; };
  while (is_name(ahead()) || (!has_prefix && (ahead() == '.' || at_exponent_sign()))) ++at_;
}

void Lexer::scan_string() {
  while (ahead() != '"') {
    if (ahead() == '\\') ++at_;
    if (at_ >= text_.size() || ahead() == '\n') fail_at(line_, "a string has no closing quote");
    ++at_;
  }
  ++at_;
}

std::string unquote(std::string_view token) {
  std::string text;
  const char* const end = &token.back();
  for (const char* at = token.data() + 1; at < end;) {
    if (*at != '\\') {
      text += *at++;
      continue;
    }
    unsigned code = 0;
    const char* const after = std::from_chars(at + 1, std::min(at + 4, end), code, 8).ptr;
    text += after == at + 1 ? at[1] : static_cast<char>(code);
    at = std::max(after, at + 2);
  }
  return text;
}

}  // namespace cuvet::ptx
