#include "ptx/module.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

// Removes the first dot-separated word from `words` and returns it.
std::string_view take_word(std::string_view& words) {
  const size_t end = std::min(words.find('.'), words.size());
  const std::string_view word = words.substr(0, end);
  words.remove_prefix(std::min(end + 1, words.size()));
  return word;
}

template <typename Predicate>
std::string_view find_modifier(std::string_view mnemonic, Predicate matches) {
  for (take_word(mnemonic); !mnemonic.empty();) {
    if (const std::string_view word = take_word(mnemonic); matches(word)) return word;
  }
  return {};
}

template <typename Named>
uint32_t index_named(const std::vector<Named>& items, std::string_view name) {
  const auto found = std::find_if(items.begin(), items.end(), [&](const Named& item) { return item.name == name; });
  return found == items.end() ? kNone : found - items.begin();
}

}  // namespace

Instruction Instruction::make(std::string mnemonic, std::vector<Operand> operands, Guard guard) {
  Instruction made{.mnemonic = std::move(mnemonic), .operands = std::move(operands), .guard = guard};
  made.opcode = opcode_named(made.name());
  return made;
}

Instruction Instruction::place_label(uint32_t label) {
  return {.opcode = Opcode::Label, .operands = {Operand::label(label)}};
}

std::string_view Instruction::name() const {
  std::string_view words = mnemonic;
  return take_word(words);
}

std::vector<std::string_view> Instruction::modifiers() const {
  std::vector<std::string_view> all;
  std::string_view words = mnemonic;
  for (take_word(words); !words.empty();) all.push_back(take_word(words));
  return all;
}

bool Instruction::has(std::string_view modifier) const {
  return !find_modifier(mnemonic, [&](std::string_view word) { return word == modifier; }).empty();
}

Type Instruction::type(int nth) const {
  Type found = Type::None;
  const auto is_nth = [&](std::string_view word) {
    found = type_named(word);
    return found != Type::None && nth-- == 0;
  };
  return find_modifier(mnemonic, is_nth).empty() ? Type::None : found;
}

Space Instruction::space(int nth) const {
  return space_named(find_modifier(
      mnemonic, [&](std::string_view word) { return space_named(word) != Space::Generic && nth-- == 0; }));
}

uint32_t Instruction::lanes() const {
  const std::string_view vector =
      find_modifier(mnemonic, [](std::string_view word) { return word == "v2" || word == "v4" || word == "v8"; });
  return vector.empty() ? 1 : vector[1] - '0';
}

Call::Call(const Instruction& call) {
  for (const Operand& operand : call.operands) {
    if (operand.is(Operand::Kind::List)) {
      (target ? arguments : results) = &operand;
    } else {
      (target ? signature : target) = &operand;
    }
  }
  if (!target) throw Error("a call has no target");
}

uint64_t Variable::size() const {
  uint64_t bytes = uint64_t{size_of(type)} * lanes;
  for (const uint64_t dimension : dimensions) bytes *= dimension;
  return bytes;
}

uint32_t Variable::alignment() const { return std::max({align, size_of(type) * lanes, 1U}); }

uint32_t Function::add_register(Type type) {
  registers.push_back({.type = type});
  return registers.size() - 1;
}

uint32_t Function::add_label() {
  labels.emplace_back();
  return labels.size() - 1;
}

const Directive* Function::directive(std::string_view wanted) const {
  const uint32_t index = index_named(directives, wanted);
  return index == kNone ? nullptr : &directives[index];
}

std::vector<uint32_t> Function::label_positions() const {
  std::vector<uint32_t> positions(labels.size(), kNone);
  for (uint32_t at = 0; at < body.size(); ++at) {
    if (body[at].opcode == Opcode::Label) positions[body[at].operands[0].index] = at;
  }
  return positions;
}

std::vector<uint32_t> Function::parameter_offsets() const {
  std::vector<uint32_t> offsets;
  uint32_t end = 0;
  for (const uint32_t index : parameters) {
    const uint32_t alignment = variables[index].alignment();
    offsets.push_back((end + alignment - 1) / alignment * alignment);
    end = offsets.back() + variables[index].size();
  }
  offsets.push_back(end);
  return offsets;
}

uint32_t Module::find_function(std::string_view name) const { return index_named(functions, name); }
uint32_t Module::find_variable(std::string_view name) const { return index_named(variables, name); }

std::string_view Module::file_path(uint32_t id) const {
  const auto file = std::find_if(files.begin(), files.end(), [&](const SourceFile& each) { return each.id == id; });
  return file == files.end() ? std::string_view() : file->path;
}

const Variable& Module::variable(const Function& function, const Operand& operand) const {
  return (operand.is(Operand::Kind::Global) ? variables : function.variables).at(operand.index);
}

bool Module::is_debug() const {
  return std::find(target_options.begin(), target_options.end(), "debug") != target_options.end();
}

}  // namespace cuvet::ptx
