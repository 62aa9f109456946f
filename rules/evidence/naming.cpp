#include "rules/evidence/naming.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>

#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

bool is_variable(const Pointer& pointer) {
  return pointer.kind == MemoryKind::Stack || pointer.kind == MemoryKind::Global;
}

std::optional<Variable> holder_of(Run& run, const Allocation& allocation) {
  if (allocation.family == Family::Registered || allocation.out == 0) return std::nullopt;
  return run.program.variable_at(allocation.made.call, allocation.out);
}

// Those that hold the very address come first.
std::vector<Variable> pointers_to(Run& run, CallId call, const Pointer& pointer) {
  if (pointer.kind == MemoryKind::Null) return {};
  std::vector<Variable> found = run.program.pointers_into(call, pointer.address, pointer.address);
  if (pointer.base == 0 || pointer.size == 0 || pointer.kind == MemoryKind::Reserved) return found;
  for (Variable& other : run.program.pointers_into(call, pointer.base, pointer.base + pointer.size - 1)) {
    found.push_back(std::move(other));
  }
  return found;
}

Element element_behind(const std::string& name, const Type* pointer) {
  const Type* type = element_type(pointer);
  if (type == nullptr) return {};
  if (pointer->kind == Type::Kind::Pointer) {
    return {type->size, type, fmt::format("`{}` is {}", name, a_type(*pointer))};
  }
  return {type->size, type, fmt::format("`{}` is declared as {}", name, a_type(*pointer))};
}

}  // namespace

std::string Element::plural() const {
  if (type == nullptr) return fmt::format("{}-byte elements", size);
  if (type->kind == Type::Kind::Pointer) return "pointers";
  const bool plain = type->name == "float" || type->name == "double" || type->name.ends_with(" int") ||
                     type->name == "int" || type->name == "short";
  return plain ? type->name + "s" : fmt::format("`{}` elements", type->name);
}

std::string Element::amount(std::uint64_t bytes) const {
  if (size <= 1 || bytes / size == 1) return counted(bytes, "byte");
  if (type == nullptr) return fmt::format("{} elements of {} bytes", bytes / size, size);
  return fmt::format("{} {} ({} bytes)", bytes / size, plural(), bytes);
}

std::string Element::size_text() const {
  return type != nullptr ? fmt::format("sizeof({})", type->name) : fmt::format("the element's size ({})", size);
}

const Type* element_type(const Type* type) {
  if (type == nullptr || (type->kind != Type::Kind::Pointer && type->kind != Type::Kind::Array)) return nullptr;
  const Type* element = type->target;
  while (element != nullptr && element->kind == Type::Kind::Array) element = element->target;
  return element != nullptr && element->kind != Type::Kind::Void && element->size != 0 ? element : nullptr;
}

std::string field_at(const Type& type, std::uint64_t offset) {
  std::string path = member_at(type, type.size != 0 ? offset % type.size : offset).path;
  if (path.starts_with('.')) path.erase(0, 1);
  return path;
}

bool comes_from_new(Run& run, const Pointer& block) {
  if (block.kind != MemoryKind::HostHeap || block.allocated_at == 0) return false;
  const auto& frames = run.program.frames(block.allocated_at);
  return !frames.empty() && frames.front().function.starts_with("operator new");
}

Argument argument_at(Run& run, KernelId kernel, std::uint64_t offset) {
  const auto& parameters = run.kernel(kernel).parameters;
  const auto parameter = std::find_if(parameters.begin(), parameters.end(), [&](const Parameter& candidate) {
    return offset >= candidate.offset && offset - candidate.offset < candidate.size;
  });
  if (parameter == parameters.end()) return {};
  Argument argument{.index = static_cast<std::size_t>(parameter - parameters.begin()),
                    .whole = parameter->size <= sizeof(Address)};
  const auto& type_names = run.kernels.summary(kernel).parameter_types;
  if (type_names.size() == parameters.size()) argument.type = run.program.type_named(type_names[argument.index]);
  if (argument.type != nullptr && argument.type->kind == Type::Kind::Struct) {
    const std::uint64_t inner = offset - parameter->offset;
    argument = {argument.index, field_at(*argument.type, inner), member_at(*argument.type, inner).type, false};
  }
  return argument;
}

std::string argument_phrase(Run& run, const LaunchRecord& record, std::uint64_t offset) {
  // Compilers for Python pass an array as many parameters, so their number is not the user's.
  if (run.kernel(record.launch.kernel).from_script) return "an argument";
  const Argument argument = argument_at(run, record.launch.kernel, offset);
  if (!argument.field.empty()) return fmt::format("field `{}` of argument {}", argument.field, argument.index + 1);
  const std::string name = name_of(run, record.place.call, record.pointer_at(offset));
  return fmt::format("{}argument {}{}", argument.whole ? "" : "a pointer inside ", argument.index + 1,
                     name.empty() ? "" : fmt::format(" (`{}`)", name));
}

Integers integer_arguments(Run& run, const Launch& launch) {
  constexpr std::size_t kMostValues = 12;
  const auto inside_pointer = [&](std::uint64_t offset) {
    return std::any_of(launch.words.begin(), launch.words.end(), [&](const Word& word) {
      return offset - word.offset < sizeof(Address) && word.value.kind != MemoryKind::Null &&
             word.value.kind != MemoryKind::Unknown;
    });
  };
  Integers values;
  for (const Parameter& parameter : run.kernel(launch.kernel).parameters) {
    const std::uint64_t end = std::min<std::uint64_t>(parameter.offset + parameter.size, launch.arguments.size());
    // The low half of a 64-bit count stands for it.
    for (std::uint64_t offset = parameter.offset; offset + 4 <= end && values.size() < kMostValues; offset += 4) {
      std::uint32_t value = 0;
      std::memcpy(&value, &launch.arguments[offset], sizeof value);
      if (value == 0 || inside_pointer(offset)) continue;
      const Type* type = argument_at(run, launch.kernel, offset).type;
      if (type == nullptr || type->kind != Type::Kind::Float) values.push_back(value);
    }
  }
  return values;
}

std::string variable_name(std::string_view symbol) {
  std::string name(symbol);
  // The compiler's own, for all of a function's local arrays.
  if (name.starts_with("__local_depot")) return {};
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  if (text) name = text.get();
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

std::string name_of(Run& run, const Allocation& allocation) {
  if (allocation.family == Family::Module) return variable_name(run.allocations.symbol_name(allocation.id));
  const auto holder = holder_of(run, allocation);
  // Otherwise the variable is a toolkit header's, and means nothing to the user.
  return holder && holder->declared.owner == Owner::User ? holder->name : std::string();
}

std::string name_of(Run& run, CallId call, const Pointer& pointer) {
  if (is_variable(pointer)) {
    if (const auto variable = run.program.variable_at(call, pointer.address)) return variable->outer_name;
    const auto symbol = pointer.kind == MemoryKind::Global ? run.program.global_at(pointer.address) : std::nullopt;
    if (symbol) return symbol->name;
  }
  const auto variables = pointers_to(run, call, pointer);
  if (!variables.empty()) return variables.front().name;
  const Allocation* allocation = run.allocations.find(pointer);
  return allocation != nullptr ? name_of(run, *allocation) : std::string();
}

std::string buffer_name_of(Run& run, CallId call, Pointer pointer) {
  if (pointer.base != 0) pointer.address = pointer.base;
  return name_of(run, call, pointer);
}

std::string name_of(Run& run, const Call& call, const Side& side) {
  std::string text = argument_text(run, call.place, side.written ? Role::Destination : Role::Source);
  return text.empty() ? name_of(run, call.place.call, side.pointer()) : text;
}

std::string name_of(Run& run, const Crossing& crossing) {
  const auto field = run.program.variable_at(crossing.copy.call, crossing.host.address + crossing.offset);
  if (!field) return {};
  return field->name.starts_with('*') ? field->name.substr(1) + "[0]" : field->name;
}

Element declared_element(Run& run, const Allocation& allocation) {
  if (const auto holder = holder_of(run, allocation); holder && holder->declared.owner == Owner::User) {
    if (Element element = element_behind(holder->name, holder->type)) return element;
  }
  const Type* type = allocation.made.stack != 0 ? run.program.allocated_type(allocation.made.stack) : nullptr;
  if (type == nullptr || type->size == 0 || type->kind == Type::Kind::Void) return {};
  return {type->size, type, fmt::format("it is allocated for elements of type `{}`", type->name)};
}

Element declared_element(Run& run, CallId call, const Pointer& pointer) {
  if (is_variable(pointer)) {
    const auto variable = run.program.variable_at(call, pointer.address);
    if (variable && variable->outer_type != nullptr && variable->outer_type->kind == Type::Kind::Array) {
      return element_behind(variable->outer_name, variable->outer_type);
    }
  }
  for (const Variable& variable : pointers_to(run, call, pointer)) {
    if (Element element = element_behind(variable.name, variable.type)) return element;
  }
  return {};
}

Element kernel_element(Run& run, KernelId kernel, std::uint64_t argument_offset) {
  const Type* pointer = argument_at(run, kernel, argument_offset).type;
  if (const Type* type = element_type(pointer)) {
    return {type->size, type, fmt::format("{} takes it as {}", kernel_phrase(run, kernel), a_type(*pointer))};
  }
  std::uint64_t size = 0;
  for (const KernelAccess& access : run.kernels.summary(kernel).accesses) {
    if (access.space != Space::Global || access.argument_offset != argument_offset || !access.hops.empty()) continue;
    // A stride far past the width is that of an unrolled loop or a row, and not of a struct.
    constexpr std::uint64_t kLargestStruct = 256;
    const bool strides = access.place.stride > access.width && access.place.stride <= kLargestStruct;
    const std::uint64_t step = strides ? access.place.stride : access.element_width;
    if (step != 0) size = size == 0 ? step : std::min(size, step);
  }
  if (size == 0) return {};
  return {size, nullptr,
          fmt::format("{} accesses it in elements of {}", kernel_phrase(run, kernel), counted(size, "byte"))};
}

Element element_of(Run& run, const Allocation& allocation, const LaunchRecord* launch) {
  if (Element element = declared_element(run, allocation)) return element;
  if (launch == nullptr) launch = allocation.last_launch();
  if (launch != nullptr) {
    for (const Word& word : launch->launch.words) {
      if (word.value.allocation != allocation.id) continue;
      if (Element element = kernel_element(run, launch->launch.kernel, word.offset)) return element;
    }
  }
  if (!allocation.traffic) return {};
  const Transfer& fill = allocation.traffic->last_fill;
  if (!fill.place) return {};

  if (Element element = declared_element(run, fill.place.call, allocation.start())) return element;
  return fill.peer.address != 0 ? declared_element(run, fill.place.call, fill.peer) : Element{};
}

}  // namespace cuvet::rules
