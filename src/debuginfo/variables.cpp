#include "src/debuginfo/variables.h"

#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

constexpr int kMaxHops = 3;  // a closure, the `this` in it, and a pointer there
constexpr std::size_t kMaxPointers = 4096;
constexpr std::uint64_t kMaxScannedBytes = 64 << 10;

// Whether the members of what `name` points at are written without it.
bool is_implicit(std::string_view name) { return is_one_of(name, {"this", "__closure"}); }

bool is_library_field(std::string_view field) {
  return starts_with_any(field, {"_M_", "__", "m_storage", "m_iterator"}) || field == "m_begin";
}

std::string_view last_field(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return dot == std::string_view::npos ? "" : path.substr(dot + 1);
}

bool is_sequence_pointer(std::string_view field) {
  return is_one_of(field, {"_M_start", "_M_data", "__begin_", "m_iterator"});
}

// Of the pointers inside a standard or Thrust class, only the one to its contents means anything to the user.
bool is_hidden_pointer(std::string_view field) {
  return is_library_field(field) && !is_sequence_pointer(field) && !field.ends_with(']') &&
         !is_one_of(field, {"_M_head_impl", "_M_ptr", "_M_p", "_M_current", "__ptr_", "__value_"});
}

// Without the fields of standard and Thrust classes: "._M_elems[2].x" is written "[2].x".
std::string as_written(std::string_view path) {
  std::string result;
  for (const std::string_view field : split_outside_brackets(path, ".")) {
    if (is_library_field(field) || field.starts_with('[')) {
      result += field.substr(std::min(field.find('['), field.size()));
    } else if (!field.empty()) {
      result.append(".").append(field);
    }
  }
  return result;
}

// GCC names a closure's fields after what they capture, with two underscores in front.
std::string without_capture_mark(const std::string& owner, std::string path) {
  if (owner == "*__closure" && path.starts_with(".__")) path.erase(1, 2);
  return path;
}

// A leading '*' stands for a pointer that is followed.
std::string join(const std::string& owner, const std::string& member_path) {
  const std::string path = as_written(without_capture_mark(owner, member_path));
  if (!owner.starts_with('*') || path.empty()) return owner + path;
  const std::string pointer = owner.substr(1);
  if (path.starts_with('[')) return pointer + "[0]" + path;
  if (is_implicit(pointer)) return path.substr(1);
  return (pointer.starts_with('*') ? "(" + pointer + ")" : pointer) + "->" + path.substr(1);
}

std::string target_name(const Variable& pointer, std::uint64_t index, bool sequence) {
  if (is_reference(*pointer.type)) return pointer.name;
  if (index == 0 && !sequence) return "*" + pointer.name;
  return (pointer.name.starts_with('*') ? "(" + pointer.name + ")" : pointer.name) + "[" + std::to_string(index) + "]";
}

// The first and the last identifier of a name such as "rows[2].items".
std::pair<std::string_view, std::string_view> ends_of(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of("*("), name.size()));
  const auto word = [](std::string_view text) { return text.substr(0, text.find_first_of(".-[)")); };
  return {word(name), word(name.substr(name.find_last_of(".>") + 1))};
}

}  // namespace

Variable Whole::part(std::uint64_t offset) const {
  const Member member = member_at(*type, offset);
  Variable variable{join(name, member.path), member.type};
  variable.declared = declared;
  if (address != 0) {
    variable.address = address + member.offset;
    variable.outer_address = address;
    variable.outer_size = type->size;
    variable.outer_name = name;
    variable.outer_type = type;
  }
  return variable;
}

Location declaration_of(const Die& variable, const Location& frame) {
  SourceLine place = DebugInfo::declared_at(variable);
  return {std::move(place.file), place.line, frame.function, frame.object, frame.owner};
}

Variables::Variables(const CallStack& stack, const std::vector<Frame>& frames, const Snapshot& snapshot,
                     SourceFiles& sources)
    : frames_(frames), snapshot_(snapshot), sources_(sources) {
  for (const Frame& frame : frames) {
    if (frame.index >= snapshot.frames.size() || frame.location.owner != Owner::User) continue;
    const CodeAddress& place = stack.returns[frame.index];
    add_locals(frame,
               {stack.pc(frame.index), place.bias, frame.owner_of_frame, &snapshot.frames[frame.index],
                stack.faulted && frame.index == 0, snapshot.memory},
               *place.object);
  }
}

void Variables::add_locals(const Frame& frame, const FrameContext& context, Object& object) {
  for (const Die& die : variables_in(frame.scopes)) {
    const std::string name(die.name());
    if (name.empty() || (name.starts_with("__") && !is_implicit(name))) continue;
    Local local{{name, nullptr, 0, declaration_of(die, frame.location)}, locate_variable(die, context), &frame};
    // Until its declaration is reached, a variable's slot may serve another, or hold a stale pointer.
    const Location& declared = local.whole.declared;
    const bool comes_later = die.tag() == DW_TAG_variable && declared.file == frame.location.file &&
                             frame.location.line != 0 && declared.line > frame.location.line;
    if (comes_later) continue;
    local.whole.type = &object.types().from(die.type());
    if (local.pieces.empty()) {
      // The slot may be another's by now, so it gives no extent; but a pointer found there speaks for itself.
      const Address slot = local.whole.type->kind == Type::Kind::Pointer ? former_slot(die, context) : 0;
      if (slot != 0) add_pointers_in(local.whole, {0, sizeof(Address), slot}, frame, 0);
      continue;
    }
    if (local.pieces[0].size == 0) {
      local.pieces[0].size = local.whole.type->size;
      local.whole.address = local.pieces[0].address;
    }
    for (const Piece& piece : local.pieces) add_pointers_in(local.whole, piece, frame, 0);
    local.may_lend_slot = die.tag() == DW_TAG_variable &&
                          Range{context.state->registers[kRsp], context.state->cfa}.contains(local.whole.address);
    local.optimised = !object.file().uses_frame_pointer(context.pc);
    locals_.push_back(std::move(local));
  }
}

void Variables::add_pointers_in(const Whole& whole, const Piece& piece, const Frame& frame, int depth) {
  if (piece.address == 0) {
    if (piece.size == sizeof(Address)) add_pointer_at(whole, piece.offset, piece.value, frame, depth);
    return;
  }
  const Type* element = whole.type;
  while (element->kind == Type::Kind::Array) element = element->target;
  if (element->kind != Type::Kind::Pointer && element->kind != Type::Kind::Struct) return;
  for (std::uint64_t at = 0; at + sizeof(Address) <= std::min(piece.size, kMaxScannedBytes); at += sizeof(Address)) {
    add_pointer_at(whole, piece.offset + at, read_memory(snapshot_.memory, piece.address + at).value_or(0), frame,
                   depth);
  }
}

void Variables::add_pointer_at(const Whole& whole, std::uint64_t offset, Address value, const Frame& frame, int depth) {
  if (value < kNullEnd || pointers_.size() >= kMaxPointers) return;
  const Member member = member_at(*whole.type, offset);
  const std::string path = without_capture_mark(whole.name, member.path);
  if (member.type->kind != Type::Kind::Pointer || member.offset != offset || is_hidden_pointer(last_field(path)))
    return;
  Held held{whole.part(offset), value, &frame, is_sequence_pointer(last_field(path))};
  if (depth > 0)
    held.variable = {held.variable.name, member.type, held.variable.address, 0, 0, "", nullptr, whole.declared};
  pointers_.push_back(held);
  const Type& target = *member.type->target;
  if (depth < kMaxHops && read_memory(snapshot_.memory, value, 1)) {
    add_pointers_in({target_name(held.variable, 0, held.sequence), &target, value, whole.declared},
                    {0, target.size, value}, frame, depth + 1);
  }
}

void Variables::add_pointer(const Variable& variable, Address value) {
  const auto users = std::ranges::find(frames_, Owner::User, [](const Frame& frame) { return frame.location.owner; });
  const bool known = std::ranges::any_of(
      pointers_, [&](const Held& held) { return held.variable.address == variable.address && held.value == value; });
  if (users == frames_.end() || known || variable.type->kind != Type::Kind::Pointer) return;
  pointers_.push_back({variable, value, &*users});
}

std::optional<Variable> Variables::on_stack(Address address) const {
  for (const Local& local : locals_) {
    for (const Piece& piece : local.pieces) {
      // An array whose length is not known is still known to start where it does.
      if (piece.address == 0 || address - piece.address >= std::max<std::uint64_t>(piece.size, 1)) continue;
      // Until a variable is first used, its slot may hold a temporary, of which the debug information says nothing.
      const Location& place = local.frame->location;
      const SourceText& source = sources_[place.file];
      const bool readable = !source.empty() && place.line != 0 && place.file == local.whole.declared.file;
      if (local.may_lend_slot && readable && !source.in_use(local.whole.declared.line, local.whole.name, place.line))
        continue;
      const std::uint64_t offset = piece.offset + address - piece.address;
      Variable variable = local.whole.part(offset);
      variable.address = address - (offset - member_at(*local.whole.type, offset).offset);
      if (local.may_lend_slot && !readable && local.optimised) variable.outer_size = 0;
      return variable;
    }
  }
  return std::nullopt;
}

// Lower is likelier to be what the call's argument names. A void* says nothing of the data, so in a wrapper that takes
// one, the caller's own variable is the better answer.
int Variables::rank(const Held& held) const {
  const auto [first, last] = ends_of(held.variable.name);
  const Location& place = held.frame->location;
  const SourceText& source = sources_[place.file];
  const bool mentioned = source.mentions(place.line, first) && source.mentions(place.line, last);
  return (mentioned ? 0 : 2) + (held.variable.type->target->kind == Type::Kind::Void ? 1 : 0);
}

std::optional<Variable> Variables::behind_pointer(Address address, const Range& block) const {
  const auto order = [&](const Held& held) {
    return std::pair(is_implicit(held.variable.name) ? 0 : rank(held), address - held.value);
  };
  const Held* best = nullptr;
  for (const Held& held : pointers_) {
    const std::uint64_t size = held.variable.type->target->size;
    const bool indexable = !is_reference(*held.variable.type) && !is_implicit(held.variable.name) &&
                           block.contains(held.value) && block.contains(address);
    if (size == 0 || held.value > address || (address - held.value >= size && !indexable)) continue;
    if (best == nullptr || order(held) < order(*best)) best = &held;
  }
  if (best == nullptr) return std::nullopt;
  const Type& element = *best->variable.type->target;
  const std::uint64_t index = (address - best->value) / element.size;
  const Address start = best->value + index * element.size;
  const Member member = member_at(element, address - start);
  Variable variable{join(target_name(best->variable, index, best->sequence), member.path), member.type,
                    start + member.offset};
  variable.declared = best->variable.declared;
  return variable;
}

std::vector<Variable> Variables::pointers_into(Address first, Address last) const {
  std::vector<std::pair<int, const Held*>> found;
  for (const Held& held : pointers_) {
    const bool unseen = is_reference(*held.variable.type) || held.variable.name == "__closure";
    if (held.value >= first && held.value <= last && !unseen) found.emplace_back(rank(held), &held);
  }
  std::ranges::stable_sort(found, {}, [](const auto& entry) { return std::pair(entry.first, entry.second->frame); });
  std::vector<Variable> variables;
  for (const auto& [order, held] : found) {
    if (std::ranges::find(variables, held->variable.name, &Variable::name) == variables.end())
      variables.push_back(held->variable);
  }
  return variables;
}

}  // namespace cuvet::debuginfo
