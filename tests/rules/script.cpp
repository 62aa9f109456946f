#include "tests/rules/script.h"

#include <cstring>

namespace cuvet::test {

FakeProgram::FakeProgram() {
  using Kind = Type::Kind;
  for (const Type& type : {Type{Kind::Void, "void"}, Type{Kind::Signed, "char", 1}, Type{Kind::Signed, "short", 2},
                           Type{Kind::Signed, "int", 4}, Type{Kind::Unsigned, "unsigned", 4},
                           Type{Kind::Float, "float", 4}, Type{Kind::Float, "double", 8}}) {
    types_[type.name] = type;
  }
}

const std::vector<Location>& FakeProgram::frames(StackId stack) {
  auto [found, added] = frames_.try_emplace(stack);
  if (added && callees.contains(stack)) found->second.push_back(callees[stack]);
  if (added) found->second.push_back({"app.cu", stack, "main"});
  return found->second;
}

std::optional<Variable> FakeProgram::variable_at(CallId, Address address) {
  for (const auto& [variable, value] : variables) {
    if (address - variable.address >= variable.type->size) continue;
    const Member member = member_at(*variable.type, address - variable.address);
    Variable inner = variable;
    inner.name += member.path;
    inner.type = member.type;
    inner.address += member.offset;
    return inner;
  }
  return std::nullopt;
}

std::vector<Variable> FakeProgram::pointers_into(CallId, Address first, Address last) {
  std::vector<Variable> found;
  for (const auto& [variable, value] : variables) {
    if (value != 0 && value >= first && value <= last) found.push_back(variable);
  }
  return found;
}

const Type* FakeProgram::type_named(const std::string& name) {
  if (const auto known = types_.find(name); known != types_.end()) return &known->second;
  if (name.ends_with('*')) {
    return &(types_[name] = {Type::Kind::Pointer, name, 8, type_named(name.substr(0, name.size() - 1))});
  }
  const std::size_t bracket = name.find('[');
  const Type* element = bracket != std::string::npos ? type_named(name.substr(0, bracket)) : nullptr;
  if (element == nullptr) return nullptr;
  return &(types_[name] = {Type::Kind::Array, name, element->size * std::stoul(name.substr(bracket + 1)), element});
}

std::optional<GlobalSymbol> FakeProgram::global_at(Address address) {
  for (const GlobalSymbol& symbol : globals) {
    if (address - symbol.address < symbol.size) return symbol;
  }
  return std::nullopt;
}

std::optional<Initializer> FakeProgram::initializer_of(StackId, const std::string& name) {
  const auto found = initializers.find(name);
  if (found == initializers.end()) return std::nullopt;
  return Initializer{found->second, {"app.cu", 77, "main"}};
}

const Type* FakeProgram::add_struct(const std::string& name,
                                    const std::vector<std::pair<std::string, std::string>>& fields) {
  Type type{Type::Kind::Struct, name};
  for (const auto& [field_type, field] : fields) {
    const Type* inner = type_named(field_type);
    type.size = (type.size + inner->size - 1) / inner->size * inner->size;
    type.fields.push_back({field, type.size, inner});
    type.size += inner->size;
  }
  return &(types_[name] = type);
}

Pointer operator+(Pointer pointer, std::int64_t bytes) {
  pointer.address += bytes;
  return pointer;
}

Pointer freed(Pointer pointer) {
  pointer.freed = true;
  return pointer;
}

Script::Script(const std::set<std::string>& disabled) {
  std::set<std::string> enabled;
  for (const RuleInfo& rule : all_rules()) {
    if (!disabled.contains(std::string(rule.name))) enabled.emplace(rule.name);
  }
  checker_ = std::make_unique<Checker>(program, kernels, enabled);
}

Script& Script::at(StackId line) {
  line_ = line;
  return *this;
}

Script& Script::failing(int result) {
  result_ = result;
  return *this;
}

Script& Script::on(StreamId stream) {
  stream_ = stream;
  return *this;
}

Script& Script::carrying(std::uint64_t offset, const Pointer& pointer) {
  words_.push_back({offset, pointer});
  return *this;
}

Address Script::reserve(std::uint64_t bytes) {
  constexpr Address kGap = 1 << 24;
  return std::exchange(next_address_, next_address_ + (bytes / kGap + 2) * kGap);
}

void Script::declare(const std::string& name, const std::string& type_name, Address address, Address value) {
  if (name.empty()) return;
  const Type* type = program.type_named(type_name);
  program.variables.push_back({{name, type, address, address, type->size, name, type, {}}, value});
}

Pointer Script::allocate(std::uint64_t bytes, const std::string& name, const std::string& type, MemoryKind kind) {
  const bool pinned = kind == MemoryKind::Pinned;
  const Pointer out{.address = reserve(0), .kind = MemoryKind::Stack};
  Pointer memory = kNull;
  if (result_ == 0) {
    const Address base = reserve(bytes);
    memory = {base, base, bytes, ++allocations_, line_, kind};
    outs_[memory.allocation] = out;
  }
  declare(name, type, out.address, memory.address);
  call(pinned ? "cudaMallocHost" : "cudaMalloc",
       Allocate{.out = out, .bytes = bytes, .kind = kind, .family = pinned ? Family::HostAlloc : Family::Malloc},
       memory);
  return memory;
}

Pointer Script::heap(std::uint64_t bytes, const std::string& name, const std::string& type) {
  const Address base = reserve(bytes);
  declare(name, type, reserve(0), base);
  return {base, base, bytes, 0, line_, MemoryKind::HostHeap};
}

Pointer Script::local(const std::string& name, const std::string& type) {
  const Address address = reserve(0);
  declare(name, type, address, 0);
  return {.address = address, .kind = MemoryKind::Stack};
}

void Script::copy(const Pointer& to, const Pointer& from, std::uint64_t bytes, Direction direction) {
  Copy copy{.to = {to}, .from = {from}, .extent = {bytes}, .direction = direction};
  if (is_pageable(from.kind)) copy.words = std::exchange(words_, {});
  call("cudaMemcpy", copy);
}

void Script::memset(const Pointer& to, int value, std::uint64_t bytes) {
  Memset memset{.to = {to}, .extent = {bytes}, .value = value};
  if (!words_.empty()) memset.word_at_destination = std::exchange(words_, {}).front().value;
  call("cudaMemset", memset);
}

CallId Script::call(const std::string& api, Operation operation, const Pointer& allocated) {
  const CallId id = ++calls_;
  const int result = std::exchange(result_, 0);
  emit(Snapshot{.call = id, .stack = line_});
  emit(CallEntered{id, api, 1, line_, stream_, stream_ != kLegacyStream, false, id, std::move(operation)});
  emit(CallReturned{id, result, result != 0 ? "error" + std::to_string(result) : "", allocated,
                    std::exchange(words_, {}), id});
  return id;
}

KernelId Script::kernel(const std::vector<std::string>& parameters, KernelStatus status) {
  KernelSeen seen{.id = static_cast<KernelId>(kernels.summaries.size() + 1), .max_threads = 1024, .status = status};
  for (std::uint32_t i = 0; i < parameters.size(); ++i) seen.parameters.push_back({8 * i, 8});
  kernels.summaries[seen.id] = {.name = "k" + std::to_string(seen.id), .parameter_types = parameters};
  emit(seen);
  return seen.id;
}

KernelAccess& Script::access(KernelId kernel, std::uint32_t parameter, Access access, std::uint32_t width,
                             std::optional<std::int64_t> bytes) {
  KernelSummary& summary = kernels.summaries[kernel];
  summary.has_ptx = summary.complete = true;
  if (bytes) kernels.reaches[{kernel, summary.accesses.size()}] = {.executed = true, .begin = 0, .end = bytes};
  return summary.accesses.emplace_back(KernelAccess{.argument_offset = 8 * parameter,
                                                    .access = access,
                                                    .width = width,
                                                    .element_width = width,
                                                    .uses = kUsedAsNumber,
                                                    .location = {"app.cu", 99}});
}

void Script::launch(KernelId kernel, const std::vector<Value>& arguments, Dim3 grid, Dim3 block, std::uint64_t shared) {
  Launch launch{kernel, grid, block, shared, false, Bytes(8 * arguments.size()), {}};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::memcpy(&launch.arguments[8 * i], &arguments[i].pointer.address, 8);
    if (arguments[i].is_pointer && arguments[i].pointer.address != 0) {
      launch.words.push_back({8 * i, arguments[i].pointer});
    }
  }
  launched_ = kernel;
  call("cudaLaunchKernel", launch);
}

Violation Script::violation(Violation::Kind kind, const Pointer& origin, std::int64_t offset) const {
  return {.kind = kind,
          .kernel = launched_,
          .file = "app.cu",
          .line = 99,
          .width = 4,
          .address = origin + offset,
          .origin = origin,
          .argument_offset = 0,
          .thread = {7, 0, 0},
          .block = {3, 0, 0},
          .count = 1000000};
}

std::vector<std::string> Script::finish() {
  checker_->finish();
  std::vector<std::string> found;
  for (const Finding& finding : checker_->findings()) {
    found.push_back(finding.rule + ":" + std::to_string(finding.location.line));
  }
  return found;
}

std::string Script::text() const {
  const Finding finding = first();
  std::string text = finding.message + "\n";
  for (const std::string& note : finding.notes) text += note + "\n";
  for (const RelatedPlace& place : finding.related) {
    text += std::to_string(place.location.line) + ": " + place.label + "\n";
  }
  return text + "fix: " + finding.fix;
}

}  // namespace cuvet::test
