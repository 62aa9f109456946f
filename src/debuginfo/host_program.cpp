#include "src/debuginfo/host_program.h"

#include <sys/stat.h>

#include <unordered_map>

#include "src/debuginfo/allocated_type.h"
#include "src/debuginfo/assignments.h"
#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/snapshot_store.h"
#include "src/debuginfo/uses.h"
#include "src/debuginfo/variables.h"

namespace cuvet {

using namespace debuginfo;

ObjectCache::ObjectCache() = default;
ObjectCache::~ObjectCache() = default;

Object& ObjectCache::open(const ObjectLoaded& loaded) {
  struct stat status {};
  ::stat(loaded.path.c_str(), &status);
  auto& object = objects_[{loaded.path, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}];
  if (!object) object = std::make_unique<Object>(loaded);
  return *object;
}

namespace {

bool is_complete(const Type* type) {
  return type != nullptr &&
         (type->target != nullptr ? is_complete(type->target) : type->size != 0 || type->kind == Type::Kind::Void);
}

// A stack, and the answers about it so far.
struct Site {
  CallStack stack;
  std::optional<std::vector<Frame>> resolved;
  std::optional<std::vector<Location>> locations;
  std::optional<Use> result_use, null_test;
  std::optional<const Type*> allocated_type;

  const std::vector<Frame>& frames() {
    if (!resolved) resolved = resolve_frames(stack);
    return *resolved;
  }

  const Frame* first_of(Owner owner) {
    const auto found = std::ranges::find(frames(), owner, [](const Frame& frame) { return frame.location.owner; });
    return found != frames().end() ? &*found : nullptr;
  }
};

}  // namespace

struct HostProgram::State {
  struct Mapping {
    Address end = 0, bias = 0;
    Object* object = nullptr;
  };

  struct NamedType {
    const Type* type = nullptr;
    std::optional<std::size_t> stacks_searched;
  };

  ObjectCache& objects;
  std::map<Address, Mapping> mappings;  // by their start
  std::unordered_map<StackId, Site> sites;
  SnapshotStore snapshots;
  SourceFiles sources;
  TypeTable spelled_types;
  std::map<std::string, NamedType> types_by_name;
  std::vector<StackId> launch_stacks;

  void observe(const ObjectLoaded& loaded) {
    std::erase_if(mappings,
                  [&](const auto& entry) { return entry.first < loaded.end && loaded.start < entry.second.end; });
    mappings[loaded.start] = {loaded.end, loaded.bias, &objects.open(loaded)};
  }

  void observe(const StackSeen& seen) {
    CallStack stack{.faulted = seen.faulted};
    for (const Address address : seen.frames) stack.returns.push_back(bind(address));
    if (!seen.script_file.empty())
      stack.script = {seen.script_file, seen.script_line, seen.script_function, "", owner_of_source(seen.script_file)};
    sites[seen.id] = {std::move(stack)};
  }

  void observe(const CallEntered& call) {
    snapshots.observe(call);
    Site& site = sites[call.stack];
    if (!site.stack.api.empty()) return;
    site.stack.api = call.api;
    if (std::holds_alternative<Launch>(call.operation)) launch_stacks.push_back(call.stack);
  }

  void observe(const Snapshot& snapshot) { snapshots.observe(snapshot); }
  void observe(const CallReturned& call) { snapshots.observe(call); }
  void observe(const HostFault& fault) { snapshots.observe(fault); }
  void observe(const auto&) {}

  CodeAddress bind(Address address) const {
    const auto after = mappings.upper_bound(address);
    if (after == mappings.begin() || address >= std::prev(after)->second.end) return {};
    const Mapping& mapping = std::prev(after)->second;
    return {mapping.object, mapping.bias, address - mapping.bias};
  }

  const Symbol* data_symbol_at(const CodeAddress& place) const {
    const Symbol* symbol = place.object != nullptr ? place.object->symbol_at(place.address) : nullptr;
    return symbol != nullptr && !symbol->function ? symbol : nullptr;
  }

  std::optional<Variable> global_variable(Site& site, Address address) {
    const CodeAddress place = bind(address);
    const Symbol* symbol = data_symbol_at(place);
    if (symbol == nullptr) return std::nullopt;
    for (const CodeAddress& code : site.stack.users_code()) {
      const Die die =
          code.object == place.object ? code.object->debug_info().global_variable(code.address, *symbol) : Die();
      if (!die) continue;
      const Whole whole{std::string(die.name()), &code.object->types().from(die.type()),
                        symbol->range.begin + place.bias, declaration_of(die, {.object = code.object->path()})};
      return whole.part(address - whole.address);
    }
    return std::nullopt;
  }

  // A snapshot lacks globals, the heap and dead variables, but where an allocation's address was stored is known from
  // its own call.
  Variables variables_of(const CallRecord& record) {
    Site& site = sites[record.snapshot.stack];
    Variables variables(site.stack, site.frames(), record.snapshot, sources);
    for (const Pointer& pointer : record.pointers) {
      const CallRecord* maker = snapshots.maker_of(pointer.allocation);
      if (maker == nullptr || maker->snapshot.call >= record.snapshot.call) continue;
      const Pointer& out = maker->out;
      auto holder = out.kind == MemoryKind::Stack
                        ? std::nullopt
                        : variables.behind_pointer(out.address, {out.base, out.base + out.size});
      if (!holder) holder = variable_at(*maker, out.address);
      if (holder && holder->address == out.address) variables.add_pointer(*holder, pointer.base);
    }
    return variables;
  }

  std::optional<Variable> variable_at(const CallRecord& record, Address address) {
    const Variables variables = variables_of(record);
    if (auto local = variables.on_stack(address)) return local;
    if (auto global = global_variable(sites[record.snapshot.stack], address)) return global;
    const auto around = std::ranges::find_if(
        record.pointers, [&](const Pointer& pointer) { return address - pointer.base < pointer.size; });
    return variables.behind_pointer(
        address, around != record.pointers.end() ? Range{around->base, around->base + around->size} : Range{});
  }

  const Type* type_seen_from(std::span<const StackId> stacks, std::string_view name) {
    return spelled_types.parse(name, [&](std::string_view plain) {
      for (const StackId stack : stacks) {
        for (const CodeAddress& code : sites[stack].stack.users_code()) {
          if (const Die die = code.object->debug_info().type_named(code.address, plain)) return die;
        }
      }
      return Die();
    });
  }
};

HostProgram::HostProgram(ObjectCache& objects) : state_(new State{objects}) {}
HostProgram::~HostProgram() = default;

void HostProgram::observe(const Event& event) {
  std::visit([this](const auto& alternative) { state_->observe(alternative); }, event);
}

const std::vector<Location>& HostProgram::frames(StackId stack) {
  Site& site = state_->sites[stack];
  if (!site.locations) {
    site.locations.emplace();
    for (const Frame& frame : site.frames()) site.locations->push_back(frame.location);
  }
  return *site.locations;
}

Location HostProgram::locate(StackId stack) {
  Site& site = state_->sites[stack];
  for (const Owner owner : {Owner::User, Owner::Library, Owner::Toolkit, Owner::System}) {
    if (const Frame* frame = site.first_of(owner)) return frame->location;
  }
  return {};
}

Address HostProgram::call_site(StackId stack) {
  Site& site = state_->sites[stack];
  const Frame* frame = site.first_of(Owner::User);
  if (frame == nullptr || frame->symbol.empty() || frame->index == Frame::kNotOnStack) return 0;
  const CodeAddress& place = site.stack.returns[frame->index];
  return place.bias + place.address;
}

bool HostProgram::made_by_library(StackId stack) {
  Site& site = state_->sites[stack];
  // The objects alone often decide, which spares reading a large library's symbols.
  for (const CodeAddress& place : site.stack.returns) {
    if (place.object == nullptr) continue;
    if (place.object->owner() == Owner::User) break;
    if (place.object->owner() == Owner::Library || is_python_interpreter(place.object->path())) return true;
  }
  const Frame* library = site.first_of(Owner::Library);
  const Frame* user = site.first_of(Owner::User);
  return library != nullptr && (user == nullptr || library < user);
}

Owner HostProgram::owner_of(const std::string& file) { return owner_of_source(file); }

Use HostProgram::result_use(CallId call, StackId stack) {
  Site& site = state_->sites[stack];
  if (!site.result_use) {
    const auto in_stub = [](const Frame& frame) { return is_launch_stub(frame.location.function); };
    site.result_use = std::ranges::any_of(site.frames(), in_stub) ? Use::Discarded : find_result_use(site.stack, {});
  }
  // Which object's member gets the result differs from call to call.
  const CallRecord* record = site.result_use == Use::Unknown ? state_->snapshots.find(call) : nullptr;
  return record != nullptr ? find_result_use(site.stack, record->snapshot) : *site.result_use;
}

Use HostProgram::null_test(CallId call, StackId stack, Address out) {
  Site& site = state_->sites[stack];
  if (site.null_test) return *site.null_test;
  // The same code follows every call from one stack, so any of their snapshots will do.
  const CallRecord* own = state_->snapshots.find(call);
  const CallRecord* record = own != nullptr ? own : state_->snapshots.first_from(stack);
  if (record == nullptr) return Use::Unknown;
  return *(site.null_test = find_null_test(site.stack, record->snapshot, own != nullptr ? out : record->out.address));
}

HostReads HostProgram::reads_after(CallId call, Address begin, Address end) {
  const CallRecord* record = state_->snapshots.find(call);
  if (record == nullptr) return {};
  return find_reads(state_->sites[record->snapshot.stack].stack, record->snapshot, {begin, end});
}

std::optional<Variable> HostProgram::variable_at(CallId call, Address address) {
  const CallRecord* record = state_->snapshots.find(call);
  return record != nullptr ? state_->variable_at(*record, address) : std::nullopt;
}

std::vector<Variable> HostProgram::pointers_into(CallId call, Address first, Address last) {
  const CallRecord* record = state_->snapshots.find(call);
  return record != nullptr ? state_->variables_of(*record).pointers_into(first, last) : std::vector<Variable>();
}

const Type* HostProgram::allocated_type(StackId stack) {
  Site& site = state_->sites[stack];
  if (!site.allocated_type)
    site.allocated_type = state_->type_seen_from({&stack, 1}, allocated_type_name(site.frames()));
  return *site.allocated_type;
}

const Type* HostProgram::type_named(const std::string& name) {
  // A launch's stub is compiled with its kernel, so its unit has the types of the kernel's parameters.
  const std::span<const StackId> stacks = state_->launch_stacks;
  auto& [type, searched] = state_->types_by_name[name];
  if (searched != stacks.size() && !is_complete(type)) {
    type = state_->type_seen_from(stacks.subspan(searched.value_or(0)), name);
    searched = stacks.size();
  }
  return type;
}

std::optional<GlobalSymbol> HostProgram::global_at(Address address) {
  const CodeAddress place = state_->bind(address);
  const Symbol* symbol = state_->data_symbol_at(place);
  if (symbol == nullptr) return std::nullopt;
  return GlobalSymbol{signature_of(symbol->name).name, symbol->range.begin + place.bias,
                      symbol->range.end - symbol->range.begin,
                      place.object->stands_for_device_entity(symbol->range.begin)};
}

std::string HostProgram::function_at(Address address) {
  const CodeAddress place = state_->bind(address);
  const Symbol* symbol = place.object != nullptr ? place.object->symbol_at(place.address) : nullptr;
  return symbol != nullptr && symbol->function && symbol->range.begin == place.address ? signature_of(symbol->name).name
                                                                                       : "";
}

std::optional<Location> HostProgram::assignment_to(StackId stack, const GlobalSymbol& global) {
  const auto instruction = find_assignment(state_->sites[stack].stack, {global.address, global.address + global.size});
  return instruction ? std::optional(users_line_at(*instruction)) : std::nullopt;
}

bool HostProgram::copies_onto_itself(StackId stack, const GlobalSymbol& global) {
  return find_copy_onto_itself(state_->sites[stack].stack, {global.address, global.address + global.size}).has_value();
}

std::optional<GlobalSymbol> HostProgram::placeholder_of(StackId stack, const std::string& variable) {
  const std::vector<CodeAddress> code = state_->sites[stack].stack.users_code();
  if (code.empty()) return std::nullopt;
  // The placeholder is static, so it is mangled in another way.
  const std::string name = signature_of(variable).name;
  Object& object = *code.front().object;
  std::optional<GlobalSymbol> found;
  for (const Symbol& symbol : object.symbols()) {
    if (symbol.function || !object.stands_for_device_entity(symbol.range.begin) ||
        signature_of(symbol.name).name != name)
      continue;
    if (found) return std::nullopt;
    found = global_at(symbol.range.begin + code.front().bias);
  }
  return found;
}

std::vector<std::string> HostProgram::argument_texts(StackId stack, const std::string& api) {
  const Location place = locate(stack);
  return place.owner == Owner::User ? state_->sources[place.file].arguments(place.line, api)
                                    : std::vector<std::string>();
}

std::optional<Initializer> HostProgram::initializer_of(StackId stack, const std::string& name) {
  Site& site = state_->sites[stack];
  const Frame* frame = site.first_of(Owner::User);
  if (frame == nullptr || frame->index == Frame::kNotOnStack) return std::nullopt;
  const std::vector<Die> locals = variables_in(frame->scopes);
  const auto local = std::ranges::find(locals, name, &Die::name);
  const Die die = local != locals.end() ? *local
                                        : site.stack.returns[frame->index].object->debug_info().global_named(
                                              site.stack.pc(frame->index), name);
  if (die.tag() != DW_TAG_variable) return std::nullopt;
  const Location declared = declaration_of(die, frame->location);
  const std::uint32_t last_line = local != locals.end() ? frame->location.line : UINT32_MAX;
  std::string text = state_->sources[declared.file].initializer(declared.line, name, last_line);
  return text.empty() ? std::nullopt : std::optional(Initializer{std::move(text), declared});
}

}  // namespace cuvet
