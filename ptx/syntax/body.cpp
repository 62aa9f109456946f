#include "ptx/syntax/body.h"

#include <map>
#include <tuple>

#include "ptx/syntax/constant.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

std::vector<Variable> without_names(std::vector<NamedVariable> named) {
  std::vector<Variable> variables;
  variables.reserve(named.size());
  for (NamedVariable& each : named) variables.push_back(std::move(each.variable));
  return variables;
}

class BodyParser {
 public:
  BodyParser(ParseState& state, Function& function, Scopes& scopes)
      : state_(state), lexer_(state.lexer), function_(function), scopes_(scopes) {}

  void parse_block() {
    const Lexer::Nested nested(lexer_);
    lexer_.expect("{");
    while (!lexer_.accept("}")) parse_statement();
  }

 private:
  using Place = std::tuple<uint32_t, uint32_t, uint32_t>;

  void parse_statement() {
    line_ = lexer_.peek().line;
    if (lexer_.at(Token::Kind::Word)) {
      const std::string_view word = lexer_.next();
      lexer_.accept(":") ? parse_labelled(word) : parse_instruction(word, {});
    } else if (lexer_.accept("@")) {
      const Guard guard = parse_guard();
      parse_instruction(lexer_.expect(Token::Kind::Word, "an instruction"), guard);
    } else if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.at("{")) {
      scopes_.open();
      parse_block();
      scopes_.close();
    } else if (lexer_.accept(".pragma")) {
      append({.opcode = Opcode::Pragma, .mnemonic = parse_pragma(lexer_)});
    } else if (lexer_.accept(".file")) {
      state_.module.files.push_back(parse_source_file(lexer_));
    } else if (!lexer_.accept(";")) {
      if (!lexer_.at(Token::Kind::Directive)) lexer_.fail_expecting("a statement");
      parse_declaration();
    }
  }

  void append(Instruction instruction) {
    instruction.location = location_;
    function_.body.push_back(std::move(instruction));
  }

  void parse_declaration() {
    const Linkage linkage = parse_linkage(lexer_);
    Variable head = parse_variable_head(lexer_);
    head.linkage = linkage;
    do {
      const std::string_view name = parse_name(lexer_);
      if (head.space != Space::Reg) {
        Variable variable = head;
        parse_dimensions(lexer_, variable);
        parse_initializer(state_, variable);
        scopes_.declare_variable(name, std::move(variable));
      } else if (lexer_.accept("<")) {
        scopes_.declare_registers(name, parse_count(lexer_), head);
        lexer_.expect(">");
      } else {
        scopes_.declare_register(name, head);
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_labelled(std::string_view name) {
    if (lexer_.accept(".callprototype")) return parse_prototype(name);
    if (lexer_.at(".branchtargets") || lexer_.at(".calltargets")) return parse_target_list(name);
    const uint32_t label = function_.labels.size();
    function_.labels.push_back(scopes_.define_target(name, Kind::Label, label));
    append(Instruction::place_label(label));
  }

  void parse_prototype(std::string_view name) {
    Prototype prototype{scopes_.define_target(name, Kind::Prototype, function_.prototypes.size())};
    prototype.results = without_names(parse_parameters(lexer_));
    lexer_.expect("_");
    prototype.parameters = without_names(parse_parameters(lexer_));
    while (std::optional<Directive> directive = parse_directive(lexer_)) prototype.directives.push_back(*directive);
    lexer_.expect(";");
    function_.prototypes.push_back(std::move(prototype));
  }

  void parse_target_list(std::string_view name) {
    const bool of_labels = lexer_.next() == ".branchtargets";
    TargetList list{scopes_.define_target(name, Kind::TargetList, function_.target_lists.size())};
    do {
      const std::string_view target = parse_name(lexer_);
      list.targets.push_back(of_labels ? scopes_.refer_ahead(target) : resolve(target));
    } while (lexer_.accept(","));
    lexer_.expect(";");
    function_.target_lists.push_back(std::move(list));
  }

  Place parse_place() { return {parse_count(lexer_), parse_count(lexer_), parse_count(lexer_)}; }

  void parse_location() {
    const Place place = parse_place();
    std::string label;
    uint32_t caller = kNone;
    if (lexer_.accept(",")) {
      lexer_.expect("function_name");
      label = lexer_.at(Token::Kind::Directive) ? lexer_.next() : parse_name(lexer_);
      if (lexer_.accept("+")) label += '+' + std::to_string(parse_count(lexer_));
      lexer_.expect(",");
      lexer_.expect("inlined_at");
      // It means the latest .loc of that place, which may itself be inlined.
      const Place call = parse_place();
      const auto latest = latest_.find(call);
      caller = latest != latest_.end() ? latest->second : intern(call, kNone, {});
    }
    location_ = intern(place, caller, std::move(label));
  }

  uint32_t intern(Place place, uint32_t caller, std::string label) {
    uint32_t& latest = latest_.try_emplace(place, kNone).first->second;
    std::vector<Location>& locations = function_.locations;
    if (latest == kNone || locations[latest].inlined_at != caller || locations[latest].function_label != label) {
      latest = locations.size();
      locations.push_back({std::get<0>(place), std::get<1>(place), std::get<2>(place), caller, std::move(label)});
    }
    return latest;
  }

  Guard parse_guard() {
    const bool negated = lexer_.accept("!");
    const std::optional<Operand> predicate = scopes_.find(lexer_.peek().text);
    if (!predicate || !predicate->is(Kind::Register)) lexer_.fail_expecting("a predicate register");
    lexer_.next();
    return {predicate->index, negated};
  }

  void parse_instruction(std::string_view word, Guard guard) {
    Instruction instruction = Instruction::make(std::string(word), {}, guard);
    while (lexer_.at(Token::Kind::Directive)) instruction.mnemonic += lexer_.next();
    opcode_ = instruction.opcode;
    instruction.operands = parse_operands(";");
    if (opcode_ == Opcode::Bra && instruction.operands.size() != 1) Lexer::fail_at(line_, "a branch needs one target");
    append(std::move(instruction));
  }

  // Gathers on a stack, so that each list is allocated once and at its size.
  std::vector<Operand> parse_operands(std::string_view closing) {
    const Lexer::Nested nested(lexer_);
    const size_t first = stack_.size();
    while (!lexer_.accept(closing)) {
      if (stack_.size() > first && !lexer_.accept(",")) lexer_.fail_expecting("`,` or `" + std::string(closing) + '`');
      Operand operand = parse_operand();
      if (lexer_.accept("|")) operand = Operand::group(Kind::Pair, {std::move(operand), parse_named()});
      stack_.push_back(std::move(operand));
    }
    std::vector<Operand> operands(std::make_move_iterator(stack_.begin() + first),
                                  std::make_move_iterator(stack_.end()));
    stack_.resize(first);
    return operands;
  }

  Operand parse_operand() {
    if (opcode_ == Opcode::Bra) return scopes_.refer_ahead(parse_name(lexer_));
    if (is_name(lexer_.peek())) return parse_named();
    if (lexer_.accept("[")) return parse_address();
    if (lexer_.accept("{")) return Operand::group(Kind::Vector, parse_operands("}"));
    if (opcode_ == Opcode::Call && lexer_.accept("(")) return Operand::group(Kind::List, parse_operands(")"));
    if ((lexer_.at("!") || lexer_.at("-")) && is_name(lexer_.peek_second())) {
      lexer_.next();
      Operand operand = parse_named();
      operand.negated = true;
      return operand;
    }
    return parse_constant(lexer_);
  }

  static bool is_name(const Token& token) { return token.kind == Token::Kind::Word && token.text != "WARP_SZ"; }

  Operand parse_address() {
    Operand address{.kind = Kind::Address, .elements = parse_operands("]")};
    if (address.elements.empty()) lexer_.fail("an address is empty");
    if (!address.elements[0].is(Kind::Integer)) std::swap(address.value, address.elements[0].value);
    return address;
  }

  Operand parse_named() {
    Operand operand = resolve(lexer_.expect(Token::Kind::Word, "a name"));
    const bool is_variable = operand.is(Kind::Global) || operand.is(Kind::Local);
    if (is_variable && lexer_.accept("[")) return parse_element(std::move(operand));
    if (is_variable || operand.is(Kind::Register)) operand.value = parse_offset(lexer_);
    return operand;
  }

  // x[2] is that element's address to mov and cvta, and the element itself to the rest.
  Operand parse_element(Operand array) {
    const Variable& variable = state_.module.variable(function_, array);
    const auto offset =
        static_cast<int64_t>(parse_integer(lexer_) * (uint64_t{size_of(variable.type)} * variable.lanes));
    lexer_.expect("]");
    if (opcode_ != Opcode::Mov && opcode_ != Opcode::Cvta) return Operand::address(std::move(array), offset);
    array.value = offset;
    return array;
  }

  Operand resolve(std::string_view name) {
    if (std::optional<Operand> found = scopes_.find(name)) return std::move(*found);
    if (name == "_") return {};
    if (const std::optional<Special> special = special_named(name)) return Operand::special(*special);
    const size_t dot = name.find('.');
    std::optional<Operand> whole = dot == std::string_view::npos ? std::nullopt : scopes_.find(name.substr(0, dot));
    if (!whole || name.size() - dot > whole->selector.size()) return scopes_.refer_ahead(name);
    name.copy(whole->selector.data(), name.size(), dot + 1);
    return std::move(*whole);
  }

  ParseState& state_;
  Lexer& lexer_;
  Function& function_;
  Scopes& scopes_;
  std::map<Place, uint32_t> latest_;
  std::vector<Operand> stack_;
  uint32_t location_ = kNone;
  uint32_t line_ = 0;
  Opcode opcode_ = Opcode::Other;
};

}  // namespace

void parse_body(ParseState& state, Function& function, Scopes& scopes) {
  BodyParser(state, function, scopes).parse_block();
  scopes.finish();
  function.is_defined = true;
}

}  // namespace cuvet::ptx
