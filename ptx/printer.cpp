#include "ptx/printer.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <tuple>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

struct Hex {
  uint64_t bits;
  int digits;
};

class Printer {
 public:
  Printer(const Module& module, Lines lines) : module_(module), lines_(lines) {}

  std::string print_module() {
    write(".version ", module_.version / 10, ".", module_.version % 10, "\n.target ", module_.target);
    for (const std::string& option : module_.target_options) write(", ", option);
    write("\n.address_size ", module_.address_size, "\n");
    write_pragmas(module_.pragmas);
    for (const Function& function : module_.functions) {
      write_signature(function);
      // ptxas takes a kernel's directives only before its body.
      if (!function.is_kernel) write_list("", function.directives, "", "");
      write(";\n");
    }
    for (const Variable& variable : module_.variables) write(variable, ";\n");
    for (const Function& function : module_.functions) {
      if (function.is_defined) write_definition(function);
    }
    for (const Function& function : module_.functions) {
      if (function.alias_of != kNone)
        write(".alias ", function.name, ", ", module_.functions.at(function.alias_of).name, ";\n");
    }
    if (lines_ == Lines::Omit) return std::move(out_);
    for (const SourceFile& file : module_.files) write(file);
    for (const Section& section : module_.sections) write(".section ", section.name, "\n{", section.text, "}\n");
    return std::move(out_);
  }

  std::string print_instruction(const Function& function, const Instruction& instruction) {
    function_ = &function;
    write(instruction);
    return std::move(out_);
  }

 private:
  template <typename... Parts>
  void write(const Parts&... parts) {
    (put(parts), ...);
  }

  template <typename Item>
  void write_list(std::string_view opening, const std::vector<Item>& items, std::string_view closing,
                  std::string_view separator = ", ") {
    write(opening);
    for (const Item& item : items) write(&item == items.data() ? "" : separator, item);
    write(closing);
  }

  void put(std::string_view text) { out_ += text; }
  void put(std::integral auto number) { out_ += fmt::format_int(number).c_str(); }
  void put(Hex hex) { fmt::format_to(std::back_inserter(out_), "{:0{}X}", hex.bits, hex.digits); }

  void put(Linkage linkage) {
    constexpr std::array kNames = {"", ".visible ", ".extern ", ".weak ", ".common "};
    write(kNames.at(static_cast<size_t>(linkage)));
  }

  void put(const SourceFile& file) {
    write(".file ", file.id, " \"");
    for (const char c : file.path) {
      if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
        out_ += c;
      } else {
        fmt::format_to(std::back_inserter(out_), "\\{:03o}", static_cast<unsigned char>(c));
      }
    }
    write("\"\n");
  }

  void write_pragmas(const std::vector<std::string>& pragmas) {
    for (const std::string& pragma : pragmas) write(".pragma ", pragma, ";\n");
  }

  void write_type(Type type, uint32_t lanes) {
    if (lanes > 1) write(" .v", lanes);
    write(" .", type_name(type), " ");
  }

  void put(const Variable& variable) {
    const bool describes_pointee = variable.attributes.starts_with(".ptr");
    write(variable.linkage, ".", space_name(variable.space));
    if (!describes_pointee && !variable.attributes.empty()) write(" ", variable.attributes);
    if (variable.align) write(" .align ", variable.align);
    write_type(variable.type, variable.lanes);
    if (describes_pointee) write(variable.attributes, " ");
    write(variable.name);
    for (const uint64_t dimension : variable.dimensions) dimension ? write("[", dimension, "]") : write("[]");
    if (variable.initializer.empty()) return;
    std::vector<uint64_t> shape = variable.dimensions;
    if (variable.lanes > 1) shape.push_back(variable.lanes);
    size_t next = 0;
    write(" = ");
    write_initializer(variable.initializer, shape, 0, next);
  }

  void write_initializer(const std::vector<Initializer>& elements, const std::vector<uint64_t>& shape, size_t level,
                         size_t& next) {
    if (level == shape.size()) return write(elements[next++]);
    write("{");
    for (uint64_t i = 0; i < shape[level] && next < elements.size(); ++i) {
      if (i > 0) write(", ");
      write_initializer(elements, shape, level + 1, next);
    }
    write("}");
  }

  void put(const Initializer& element) {
    if (element.mask) write("0x", Hex{element.mask, 2}, "(");
    if (element.generic) {
      write("generic(", Operand::named(element.value.kind, element.value.index), ")");
      write_offset(element.value.value);
    } else {
      write(element.value);
    }
    if (element.mask) write(")");
  }

  void put(const Directive& directive) {
    write(" .", directive.name);
    write_list(" ", directive.values, "");
  }

  void write_parameters(const Function& function, const std::vector<uint32_t>& indices) {
    write("(");
    for (const uint32_t& index : indices) write(&index == indices.data() ? "" : ", ", function.variables.at(index));
    write(")");
  }

  void write_signature(const Function& function) {
    write(function.linkage, function.is_kernel ? ".entry " : ".func ", function.attributes);
    if (!function.results.empty()) write_parameters(function, function.results);
    write(" ", function.name);
    write_parameters(function, function.parameters);
  }

  void write_definition(const Function& function) {
    function_ = &function;
    latest_.clear();
    location_ = kNone;
    write_signature(function);
    write_list("", function.directives, "\n", "");
    write_pragmas(function.pragmas);
    write("{\n");
    write_declarations(function);
    for (const Instruction& instruction : function.body) {
      write_location(instruction.location);
      write(instruction.opcode == Opcode::Label ? "" : "\t", instruction, "\n");
    }
    write("}\n");
  }

  void write_declarations(const Function& function) {
    std::vector<bool> in_signature(function.variables.size());
    std::vector<bool> is_parameter_register(function.registers.size());
    for (const auto* indices : {&function.parameters, &function.results}) {
      for (const uint32_t index : *indices) {
        in_signature[index] = true;
        if (function.variables[index].reg != kNone) is_parameter_register.at(function.variables[index].reg) = true;
      }
    }
    for (uint32_t i = 0; i < function.variables.size(); ++i) {
      if (!in_signature[i]) write("\t", function.variables[i], ";\n");
    }
    for (uint32_t i = 0; i < function.registers.size(); ++i) {
      if (is_parameter_register[i]) continue;
      write("\t.reg");
      write_type(function.registers[i].type, function.registers[i].lanes);
      write(Operand::reg(i), ";\n");
    }
    for (const Prototype& prototype : function.prototypes) write(prototype);
    for (const TargetList& list : function.target_lists) {
      write(list.name, list.targets.at(0).is(Kind::Function) ? ": .calltargets" : ": .branchtargets");
      write_list(" ", list.targets, ";\n");
    }
  }

  void put(const Prototype& prototype) {
    write(prototype.name, ": .callprototype ");
    if (!prototype.results.empty()) write_list("(", prototype.results, ") ");
    write_list("_ (", prototype.parameters, ")");
    write_list("", prototype.directives, ";\n", "");
  }

  uint32_t& latest_at(const Location& place) {
    return latest_.try_emplace({place.file, place.line, place.column}, kNone).first->second;
  }

  // inlined_at means the latest .loc of that place, so callers go first, unless they are still the latest.
  void write_location(uint32_t wanted) {
    if (wanted == kNone || wanted == location_ || lines_ == Lines::Omit) return;
    location_ = wanted;
    const std::vector<Location>& locations = function_->locations;
    std::vector<uint32_t> chain = {wanted};
    for (uint32_t caller = locations.at(wanted).inlined_at; caller != kNone && latest_at(locations[caller]) != caller;
         caller = locations[caller].inlined_at) {
      chain.push_back(caller);
    }
    for (; !chain.empty(); chain.pop_back()) {
      const Location& location = locations[chain.back()];
      latest_at(location) = chain.back();
      write("\t.loc ", location);
      if (location.inlined_at != kNone)
        write(", function_name ", location.function_label, ", inlined_at ", locations[location.inlined_at]);
      write("\n");
    }
  }

  void put(const Location& location) { write(location.file, " ", location.line, " ", location.column); }

  void put(const Instruction& instruction) {
    if (instruction.opcode == Opcode::Label) return write(instruction.operands.at(0), ":");
    if (instruction.opcode == Opcode::Pragma) return write(".pragma ", instruction.mnemonic, ";");
    if (instruction.guard)
      write(instruction.guard.negated ? "@!" : "@", Operand::reg(instruction.guard.predicate), " ");
    write(instruction.mnemonic);
    write_list(instruction.operands.empty() ? "" : " ", instruction.operands, ";");
  }

  void write_offset(int64_t offset) {
    if (offset != 0) write("+", offset);
  }

  void write_name(const std::string& name, std::string_view invented_prefix, uint32_t index) {
    name.empty() ? write(invented_prefix, index) : write(name);
  }

  void write_register(const Operand& operand) {
    const Register& declared = function_->registers.at(operand.index);
    if (operand.negated) write(declared.type == Type::Pred ? "!" : "-");
    write_name(declared.name, "%cuvet_r", operand.index);
    if (operand.selector[0]) write(".", operand.selector.data());
    write_offset(operand.value);
  }

  void write_address(const Operand& address) {
    write("[", address.elements.at(0));
    write_offset(address.value);
    for (size_t i = 1; i < address.elements.size(); ++i) write(", ", address.elements[i]);
    write("]");
  }

  void put(const Operand& operand) {
    switch (operand.kind) {
      case Kind::Register:
        return write_register(operand);
      case Kind::Special:
        return write(operand.negated ? "!" : "", special_name(static_cast<Special>(operand.index)));
      case Kind::Integer:
        return write(operand.value);
      case Kind::Float32:
        return write("0f", Hex{static_cast<uint32_t>(operand.value), 8});
      case Kind::Float64:
        return write("0d", Hex{static_cast<uint64_t>(operand.value), 16});
      case Kind::Global:
      case Kind::Local:
        write((operand.is(Kind::Global) ? module_.variables : function_->variables).at(operand.index).name);
        return write_offset(operand.value);
      case Kind::Function:
        write(module_.functions.at(operand.index).name);
        return write_offset(operand.value);
      case Kind::Label:
        return write_name(function_->labels.at(operand.index), "$cuvet_label", operand.index);
      case Kind::Prototype:
        return write(function_->prototypes.at(operand.index).name);
      case Kind::TargetList:
        return write(function_->target_lists.at(operand.index).name);
      case Kind::Sink:
        return write("_");
      case Kind::Vector:
        return write_list("{", operand.elements, "}");
      case Kind::List:
        return write_list("(", operand.elements, ")");
      case Kind::Pair:
        return write_list("", operand.elements, "", "|");
      case Kind::Address:
        return write_address(operand);
    }
  }

  const Module& module_;
  const Lines lines_;
  const Function* function_ = nullptr;
  std::string out_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> latest_;
  uint32_t location_ = kNone;
};

}  // namespace

std::string print(const Module& module, Lines lines) { return Printer(module, lines).print_module(); }

std::string print(const Module& module, const Function& function, const Instruction& instruction) {
  return Printer(module, Lines::Keep).print_instruction(function, instruction);
}

}  // namespace cuvet::ptx
