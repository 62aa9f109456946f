#include "ptx/syntax/constant.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

struct Constant {
  Kind kind = Kind::Integer;
  uint64_t bits = 0;
  bool is_unsigned = false;

  static Constant of(double real) { return {Kind::Float64, std::bit_cast<uint64_t>(real)}; }
  static Constant of(bool truth) { return {Kind::Integer, truth}; }
  Operand operand() const { return {.kind = kind, .value = static_cast<int64_t>(bits)}; }
  double real() const {
    if (kind == Kind::Float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return kind == Kind::Float64 ? std::bit_cast<double>(bits) : static_cast<double>(static_cast<int64_t>(bits));
  }
};

template <typename Number, typename... Base>
bool read_all(std::string_view digits, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  return error == std::errc() && end == digits.end();
}

std::optional<Constant> read_number(std::string_view text) {
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  Constant constant;
  if (prefix == 'f' || prefix == 'd') {
    constant.kind = prefix == 'f' ? Kind::Float32 : Kind::Float64;
    const bool valid = text.size() == (prefix == 'f' ? 10 : 18) && read_all(text.substr(2), constant.bits, 16);
    return valid ? std::optional(constant) : std::nullopt;
  }
  constant.is_unsigned = text.ends_with('U');
  text.remove_suffix(constant.is_unsigned);
  const bool is_integer = prefix == 'x' || prefix == 'b'
                              ? read_all(text.substr(2), constant.bits, prefix == 'x' ? 16 : 2)
                              : read_all(text, constant.bits, text[0] == '0' ? 8 : 10);
  constant.is_unsigned |= constant.bits > INT64_MAX;
  if (is_integer) return constant;
  double real = 0;
  if (text.find_first_of(".eE") != std::string_view::npos && read_all(text, real)) return Constant::of(real);
  return std::nullopt;
}

// As in C; 0 for a token that is no binary operator.
int precedence(const Token& token) {
  constexpr auto kOperators = std::to_array<std::pair<std::string_view, int>>({{"*", 10},
                                                                               {"/", 10},
                                                                               {"%", 10},
                                                                               {"+", 9},
                                                                               {"-", 9},
                                                                               {"<<", 8},
                                                                               {">>", 8},
                                                                               {"<", 7},
                                                                               {">", 7},
                                                                               {"<=", 7},
                                                                               {">=", 7},
                                                                               {"==", 6},
                                                                               {"!=", 6},
                                                                               {"&", 5},
                                                                               {"^", 4},
                                                                               {"|", 3},
                                                                               {"&&", 2},
                                                                               {"||", 1}});
  if (token.kind != Token::Kind::Symbol || token.text == "," || token.text == ";" || token.text == "]") return 0;
  const auto* row =
      std::find_if(kOperators.begin(), kOperators.end(), [&](auto& each) { return each.first == token.text; });
  return row == kOperators.end() ? 0 : row->second;
}

template <typename Number>
std::optional<Constant> compare(std::string_view op, Number a, Number b) {
  if (op == "<" || op == ">") return Constant::of(op == "<" ? a < b : a > b);
  if (op == "<=" || op == ">=") return Constant::of(op == "<=" ? a <= b : a >= b);
  if (op == "==" || op == "!=") return Constant::of((a == b) == (op == "=="));
  return std::nullopt;
}

std::optional<Constant> apply_real(std::string_view op, double a, double b) {
  if (op == "+" || op == "-") return Constant::of(op == "+" ? a + b : a - b);
  if (op == "*" || op == "/") return Constant::of(op == "*" ? a * b : a / b);
  return compare(op, a, b);
}

std::optional<Constant> apply(std::string_view op, Constant left, Constant right) {
  if (left.kind != Kind::Integer || right.kind != Kind::Integer) return apply_real(op, left.real(), right.real());
  const uint64_t a = left.bits;
  const uint64_t b = right.bits;
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  const auto result = [&](uint64_t bits) { return Constant{Kind::Integer, bits, is_unsigned}; };
  if (op == "+" || op == "-") return result(op == "+" ? a + b : a - b);
  if (op == "*") return result(a * b);
  if ((op == "/" || op == "%") && b == 0) return std::nullopt;
  if (op == "/") return result(is_unsigned ? a / b : signed_b == -1 ? -a : signed_a / signed_b);
  if (op == "%") return result(a % b);
  if (op == "<<") return result(a << (b & 63));
  if (op == ">>") return result(left.is_unsigned ? a >> (b & 63) : signed_a >> (b & 63));
  if (op == "&" || op == "|" || op == "^") return result(op == "&" ? a & b : op == "|" ? a | b : a ^ b);
  if (op == "&&" || op == "||") return Constant::of(op == "&&" ? a && b : a || b);
  return is_unsigned ? compare(op, a, b) : compare(op, signed_a, signed_b);
}

Constant expression(Lexer& lexer);

Constant literal(Lexer& lexer) {
  const std::optional<Constant> number = lexer.at(Token::Kind::Number) ? read_number(lexer.peek().text) : std::nullopt;
  if (!number) lexer.fail_expecting("a number");
  lexer.next();
  return *number;
}

Constant negate(Constant value) {
  value.bits =
      value.kind == Kind::Integer ? -value.bits : value.bits ^ (1ULL << (value.kind == Kind::Float32 ? 31 : 63));
  return value;
}

Constant unary(Lexer& lexer) {
  if (lexer.at(Token::Kind::Number)) return literal(lexer);
  const Lexer::Nested nested(lexer);
  if (lexer.accept("WARP_SZ")) return {Kind::Integer, 32};
  if (lexer.accept("+")) return unary(lexer);
  if (lexer.accept("-")) return negate(unary(lexer));
  if (lexer.accept("!")) return Constant::of(unary(lexer).bits == 0);
  if (lexer.accept("~")) return {Kind::Integer, ~unary(lexer).bits, true};
  if (!lexer.accept("(")) lexer.fail_expecting("a value");
  if (lexer.at(".s64") || lexer.at(".u64")) {
    const bool is_unsigned = lexer.next() == ".u64";
    lexer.expect(")");
    return {Kind::Integer, unary(lexer).bits, is_unsigned};
  }
  const Constant inner = expression(lexer);
  lexer.expect(")");
  return inner;
}

Constant binary(Lexer& lexer, int above) {
  Constant left = unary(lexer);
  for (int level = precedence(lexer.peek()); level > above; level = precedence(lexer.peek())) {
    const std::string_view op = lexer.next();
    const std::optional<Constant> result = apply(op, left, binary(lexer, level));
    if (!result) lexer.fail("a constant expression has no value");
    left = *result;
  }
  return left;
}

Constant expression(Lexer& lexer) {
  const Constant condition = binary(lexer, 0);
  if (!lexer.accept("?")) return condition;
  const Lexer::Nested nested(lexer);
  const Constant if_true = expression(lexer);
  lexer.expect(":");
  const Constant if_false = expression(lexer);
  return condition.bits ? if_true : if_false;
}

}  // namespace

Operand parse_constant(Lexer& lexer) { return expression(lexer).operand(); }

Operand parse_literal(Lexer& lexer) { return literal(lexer).operand(); }

int64_t parse_integer(Lexer& lexer) {
  const Constant constant = expression(lexer);
  if (constant.kind != Kind::Integer) lexer.fail("expected an integer");
  return static_cast<int64_t>(constant.bits);
}

int64_t parse_offset(Lexer& lexer) { return lexer.accept("+") || lexer.at("-") ? parse_integer(lexer) : 0; }

uint32_t parse_count(Lexer& lexer) {
  const Constant constant = literal(lexer);
  if (constant.kind != Kind::Integer || constant.bits > UINT32_MAX) lexer.fail("expected an integer of 32 bits");
  return constant.bits;
}

}  // namespace cuvet::ptx
