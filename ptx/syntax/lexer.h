#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuvet::ptx {

struct Token {
  // A Word runs on through dots, as in ld.global.u32 and %tid.x. A Directive starts with one, and ends at the next.
  enum class Kind : uint8_t { End, Word, Directive, Number, String, Symbol };

  Kind kind = Kind::End;
  std::string_view text;
  uint32_t line = 1;
};

class Lexer {
 public:
  // Counts one level of nesting while it lives, so that no input can exhaust the stack.
  class Nested {
   public:
    explicit Nested(Lexer& lexer);
    Nested(const Nested&) = delete;
    ~Nested() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

  explicit Lexer(std::string_view text) : text_(text) { next(); }

  const Token& peek() const { return token_; }
  Token peek_second() const { return Lexer(*this).skip().peek(); }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }

  // Each of these returns the token that it passed.
  std::string_view next();
  std::string_view expect(Token::Kind kind, std::string_view what);
  void expect(std::string_view text);
  bool accept(std::string_view text) { return at(text) && !next().empty(); }

  // At a {: passes everything up to the next }, and returns what lies between.
  std::string_view raw_block();

  [[noreturn]] void fail(std::string_view message) const { fail_at(token_.line, message); }
  [[noreturn]] void fail_expecting(std::string_view what) const;
  [[noreturn]] static void fail_at(uint32_t line, std::string_view message);

 private:
  Lexer& skip() {
    next();
    return *this;
  }
  char ahead(size_t distance = 0) const { return at_ + distance < text_.size() ? text_[at_ + distance] : '\0'; }
  void pass_to(size_t position);
  void skip_blanks();
  Token::Kind scan();
  void scan_name(bool through_dots);
  void scan_number();
  void scan_string();

  std::string_view text_;
  size_t at_ = 0;
  uint32_t line_ = 1;
  uint32_t depth_ = 0;
  Token token_;
};

// The text of a String token, without its quotes and escapes.
std::string unquote(std::string_view token);

}  // namespace cuvet::ptx
