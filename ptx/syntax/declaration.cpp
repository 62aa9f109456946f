#include "ptx/syntax/declaration.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ptx/parser.h"
#include "ptx/syntax/constant.h"

namespace cuvet::ptx {
namespace {

std::string_view directive_name(const Lexer& lexer) {
  return lexer.at(Token::Kind::Directive) ? lexer.peek().text.substr(1) : std::string_view();
}

uint32_t parse_alignment(Lexer& lexer) {
  const uint32_t alignment = parse_count(lexer);
  if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
  return alignment;
}

// The space and alignment after .ptr describe what a kernel's parameter points to, and not the parameter.
std::string parse_pointee(Lexer& lexer) {
  std::string text = ".ptr";
  if (at_declaration(lexer)) text += fmt::format(" {}", lexer.next());
  if (lexer.accept(".align")) text += fmt::format(" .align {}", parse_alignment(lexer));
  return text;
}

void check_size(const Lexer& lexer, const Variable& variable) {
  uint64_t bytes = size_of(variable.type) * variable.lanes;
  for (const uint64_t dimension : variable.dimensions) {
    if (__builtin_mul_overflow(bytes, std::max<uint64_t>(dimension, 1), &bytes) || bytes > kMaxVariableBytes) {
      lexer.fail(fmt::format("a variable is larger than {} bytes", kMaxVariableBytes));
    }
  }
}

class InitializerParser {
 public:
  InitializerParser(ParseState& state, Variable& variable)
      : state_(state), lexer_(state.lexer), variable_(variable), shape_(variable.dimensions) {
    if (variable.lanes > 1) shape_.push_back(variable.lanes);
  }

  void parse() {
    const auto inner = shape_.begin() + !shape_.empty();
    if (std::find(inner, shape_.end(), 0) != shape_.end())
      lexer_.fail("only an array's first dimension may be left out");
    const uint64_t count = parse_level(0);
    if (!shape_.empty() && shape_[0] == 0) variable_.dimensions[0] = count;
    check_size(lexer_, variable_);
  }

 private:
  // Returns how many items the braces held. Unlike C, ptxas does not pad a short row: the next one follows at once.
  uint64_t parse_level(size_t level) {
    if (level == shape_.size()) {
      if (++state_.initializers > kMaxInitializers)
        lexer_.fail(fmt::format("more than {} initial values", kMaxInitializers));
      variable_.initializer.push_back(parse_element());
      return 1;
    }
    const Lexer::Nested nested(lexer_);
    lexer_.expect("{");
    uint64_t count = 0;
    for (; !lexer_.accept("}"); ++count) {
      if (count > 0) lexer_.expect(",");
      if (count == shape_[level] && count > 0) lexer_.fail("an initialiser has too many elements");
      parse_level(level + 1);
    }
    return count;
  }

  Initializer parse_element() {
    if (!lexer_.at(Token::Kind::Number)) return parse_address_or_constant();
    Initializer element{parse_constant(lexer_)};
    if (!lexer_.accept("(")) return element;
    const auto mask = static_cast<uint64_t>(element.value.value);
    if (mask == 0 || mask >> std::countr_zero(mask) != 0xFF) lexer_.fail("a mask must select one byte");
    element = parse_address_or_constant();
    element.mask = mask;
    lexer_.expect(")");
    return element;
  }

  Initializer parse_address_or_constant() {
    if (!lexer_.at(Token::Kind::Word) || lexer_.at("WARP_SZ")) return {parse_constant(lexer_)};
    const bool generic = lexer_.at("generic") && lexer_.peek_second().text == "(";
    if (generic) {
      lexer_.next();
      lexer_.next();
    }
    const auto symbol = state_.globals.find(lexer_.peek().text);
    if (symbol == state_.globals.end()) lexer_.fail_expecting("a declared variable or function");
    lexer_.next();
    if (generic) lexer_.expect(")");
    Initializer element{symbol->second, generic};
    element.value.value = parse_offset(lexer_);
    return element;
  }

  ParseState& state_;
  Lexer& lexer_;
  Variable& variable_;
  std::vector<uint64_t> shape_;
};

}  // namespace

Linkage parse_linkage(Lexer& lexer) {
  if (lexer.accept(".visible")) return Linkage::Visible;
  if (lexer.accept(".extern")) return Linkage::Extern;
  if (lexer.accept(".weak")) return Linkage::Weak;
  return lexer.accept(".common") ? Linkage::Common : Linkage::Internal;
}

bool at_declaration(const Lexer& lexer) { return space_named(directive_name(lexer)) != Space::Generic; }

Variable parse_variable_head(Lexer& lexer) {
  if (!at_declaration(lexer)) lexer.fail_expecting("a declaration");
  Variable variable{.space = space_named(lexer.next().substr(1)), .type = Type::None};
  while (lexer.at(Token::Kind::Directive)) {
    if (lexer.accept(".align")) {
      variable.align = parse_alignment(lexer);
    } else if (lexer.accept(".ptr")) {
      variable.attributes = parse_pointee(lexer);
    } else if (lexer.at(".attribute")) {
      variable.attributes = parse_attribute(lexer);
      variable.managed = variable.attributes.find(".managed") != std::string::npos;
    } else if (lexer.at(".v2") || lexer.at(".v4") || lexer.at(".v8")) {
      variable.lanes = lexer.next()[2] - '0';
    } else {
      variable.type = type_named(directive_name(lexer));
      if (variable.type == Type::None) break;
      lexer.next();
    }
  }
  if (variable.type == Type::None) lexer.fail_expecting("a type");
  return variable;
}

std::string_view parse_name(Lexer& lexer) {
  if (lexer.peek().text.find('.') != std::string_view::npos) lexer.fail_expecting("a name");
  return lexer.expect(Token::Kind::Word, "a name");
}

void parse_dimensions(Lexer& lexer, Variable& variable) {
  while (lexer.accept("[")) {
    if (variable.dimensions.size() == kMaxNesting) lexer.fail("an array has too many dimensions");
    variable.dimensions.push_back(lexer.at("]") ? 0 : parse_integer(lexer));
    check_size(lexer, variable);
    lexer.expect("]");
  }
}

void parse_initializer(ParseState& state, Variable& variable) {
  if (state.lexer.accept("=")) InitializerParser(state, variable).parse();
}

std::vector<NamedVariable> parse_parameters(Lexer& lexer) {
  std::vector<NamedVariable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    Variable variable = parse_variable_head(lexer);
    const std::string_view name = parse_name(lexer);
    variable.name = name;
    parse_dimensions(lexer, variable);
    parameters.push_back({name, std::move(variable)});
  }
  return parameters;
}

std::string parse_attribute(Lexer& lexer) {
  if (!lexer.accept(".attribute")) return {};
  lexer.expect("(");
  std::string text = ".attribute(";
  for (int open = 1; open > 0; text += lexer.next()) {
    if (!lexer.at(Token::Kind::Directive) && !lexer.at(Token::Kind::Number) && !lexer.at("(") && !lexer.at(")") &&
        !lexer.at(",")) {
      lexer.fail_expecting("an attribute");
    }
    open += lexer.at("(") - lexer.at(")");
  }
  return text;
}

std::optional<Directive> parse_directive(Lexer& lexer) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"maxntid", "reqntid", "minnctapersm", "maxnctapersm", "maxnreg", "noreturn",
                                       "explicitcluster", "reqnctapercluster", "maxclusterrank", "blocksareclusters",
                                       "abi_preserve", "abi_preserve_control", "local_maxnreg"});
  if (std::find(kNames.begin(), kNames.end(), directive_name(lexer)) == kNames.end()) return std::nullopt;
  Directive directive{std::string(lexer.next().substr(1))};
  if (!lexer.at(Token::Kind::Number)) return directive;
  do {
    directive.values.push_back(parse_count(lexer));
  } while (lexer.accept(","));
  return directive;
}

std::string parse_pragma(Lexer& lexer) {
  std::string strings(lexer.expect(Token::Kind::String, "a string"));
  while (lexer.accept(",")) strings += fmt::format(", {}", lexer.expect(Token::Kind::String, "a string"));
  lexer.expect(";");
  return strings;
}

SourceFile parse_source_file(Lexer& lexer) {
  SourceFile file{parse_count(lexer)};
  file.path = unquote(lexer.expect(Token::Kind::String, "a path"));
  if (lexer.at(Token::Kind::String)) {
    const std::string name = unquote(lexer.next());
    file.path = name.starts_with('/') ? name : file.path + '/' + name;
  }
  while (lexer.accept(",")) parse_literal(lexer);  // the file's time and size
  return file;
}

}  // namespace cuvet::ptx
