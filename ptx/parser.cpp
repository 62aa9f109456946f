#include "ptx/parser.h"

#include <fmt/format.h>

#include <charconv>

#include "ptx/syntax/body.h"
#include "ptx/syntax/constant.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

class ModuleParser {
 public:
  explicit ModuleParser(std::string_view text) : state_{Lexer(text)} {}

  Module parse() {
    parse_version();
    parse_target();
    while (!lexer_.at(Token::Kind::End)) parse_item();
    return std::move(module_);
  }

 private:
  void parse_version() {
    lexer_.expect(".version");
    const std::string_view text = lexer_.peek().text;
    uint16_t major = 0;
    const char* dot = std::from_chars(text.begin(), text.end(), major).ptr;
    if (text.end() - dot != 2 || dot[0] != '.' || dot[1] < '0' || dot[1] > '9')
      lexer_.fail_expecting("a version such as 8.7");
    module_.version = major * 10 + (dot[1] - '0');
    lexer_.next();
  }

  void parse_target() {
    lexer_.expect(".target");
    module_.target = parse_name(lexer_);
    while (lexer_.accept(",")) module_.target_options.emplace_back(parse_name(lexer_));
  }

  void parse_item() {
    if (lexer_.accept(".address_size")) {
      module_.address_size = parse_count(lexer_);
    } else if (lexer_.accept(".file")) {
      module_.files.push_back(parse_source_file(lexer_));
    } else if (lexer_.accept(".section")) {
      const std::string_view name = lexer_.expect(Token::Kind::Directive, "a section's name");
      module_.sections.push_back({std::string(name), std::string(lexer_.raw_block())});
    } else if (lexer_.accept(".pragma")) {
      module_.pragmas.push_back(parse_pragma(lexer_));
    } else if (lexer_.accept(".alias")) {
      parse_alias();
    } else if (!lexer_.accept(";")) {
      const Linkage linkage = parse_linkage(lexer_);
      lexer_.at(".entry") || lexer_.at(".func") ? parse_function(linkage) : parse_variables(linkage);
    }
  }

  // The index of the module's variable or function of that name, which is added if it is new.
  template <typename Item>
  uint32_t declare(std::string_view name, Kind kind, std::vector<Item>& items) {
    const auto [entry, is_new] = state_.globals.try_emplace(name, Operand::named(kind, items.size()));
    if (!entry->second.is(kind)) lexer_.fail(fmt::format("`{}` is both a variable and a function", name));
    if (is_new) items.push_back({.name = std::string(name), .linkage = Linkage::Extern});
    return entry->second.index;
  }

  void parse_variables(Linkage linkage) {
    const Variable head = parse_variable_head(lexer_);
    do {
      const std::string_view name = parse_name(lexer_);
      Variable& declared = module_.variables[declare(name, Kind::Global, module_.variables)];
      Variable variable = head;
      variable.name = name;
      variable.linkage = linkage;
      parse_dimensions(lexer_, variable);
      parse_initializer(state_, variable);
      if (declared.linkage == Linkage::Extern) {
        declared = std::move(variable);
      } else if (linkage != Linkage::Extern) {
        lexer_.fail(fmt::format("`{}` is defined twice", name));
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_function(Linkage linkage) {
    Function function{.is_kernel = lexer_.next() == ".entry", .linkage = linkage};
    function.attributes = parse_attribute(lexer_);
    Scopes scopes(state_, function);
    function.results = declare_parameters(scopes);
    const std::string_view name = parse_name(lexer_);
    function.name = name;
    function.parameters = declare_parameters(scopes);
    parse_directives(function);
    Function& declared = module_.functions[declare(name, Kind::Function, module_.functions)];
    if (lexer_.at("{")) {
      if (declared.is_defined) lexer_.fail(fmt::format("`{}` is defined twice", name));
      parse_body(state_, function, scopes);
    }
    if (!declared.is_defined) declared = std::move(function);
  }

  std::vector<uint32_t> declare_parameters(Scopes& scopes) {
    std::vector<uint32_t> indices;
    for (NamedVariable& parameter : parse_parameters(lexer_)) {
      indices.push_back(scopes.declare_variable(parameter.name, std::move(parameter.variable)));
    }
    return indices;
  }

  void parse_directives(Function& function) {
    while (true) {
      if (lexer_.accept(".pragma")) {
        function.pragmas.push_back(parse_pragma(lexer_));
      } else if (std::optional<Directive> directive = parse_directive(lexer_)) {
        function.directives.push_back(std::move(*directive));
      } else {
        break;
      }
    }
    if (!lexer_.at("{") && !lexer_.accept(";")) lexer_.fail_expecting("a function's body or `;`");
  }

  uint32_t parse_function_name() {
    const auto found = state_.globals.find(lexer_.peek().text);
    if (found == state_.globals.end() || !found->second.is(Kind::Function))
      lexer_.fail_expecting("a declared function");
    lexer_.next();
    return found->second.index;
  }

  void parse_alias() {
    const uint32_t alias = parse_function_name();
    lexer_.expect(",");
    module_.functions[alias].alias_of = parse_function_name();
    lexer_.expect(";");
  }

  ParseState state_;
  Lexer& lexer_ = state_.lexer;
  Module& module_ = state_.module;
};

}  // namespace

Module parse(std::string_view text) {
  if (text.size() > kMaxTextBytes) throw Error(fmt::format("PTX is longer than {} bytes", kMaxTextBytes));
  return ModuleParser(text.substr(0, text.find('\0'))).parse();
}

}  // namespace cuvet::ptx
