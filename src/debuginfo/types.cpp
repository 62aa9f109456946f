#include "src/debuginfo/types.h"

#include <charconv>

#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

using Kind = Type::Kind;

constexpr int kMaxNesting = 64;

struct Builtin {
  std::string_view name;
  Kind kind;
  std::uint64_t size;
  std::string_view vector_prefix;  // of CUDA's vector types of it
};
constexpr Builtin kBuiltins[] = {
    {"void", Kind::Void, 0, ""},
    {"bool", Kind::Bool, 1, ""},
    {"char", Kind::Signed, 1, ""},
    {"signed char", Kind::Signed, 1, "char"},
    {"unsigned char", Kind::Unsigned, 1, "uchar"},
    {"std::byte", Kind::Unsigned, 1, ""},
    {"char8_t", Kind::Unsigned, 1, ""},
    {"char16_t", Kind::Unsigned, 2, ""},
    {"char32_t", Kind::Unsigned, 4, ""},
    {"wchar_t", Kind::Signed, 4, ""},
    {"short", Kind::Signed, 2, "short"},
    {"unsigned short", Kind::Unsigned, 2, "ushort"},
    {"int", Kind::Signed, 4, "int"},
    {"unsigned int", Kind::Unsigned, 4, "uint"},
    {"long", Kind::Signed, 8, "long"},
    {"unsigned long", Kind::Unsigned, 8, "ulong"},
    {"long long", Kind::Signed, 8, "longlong"},
    {"unsigned long long", Kind::Unsigned, 8, "ulonglong"},
    {"__int128", Kind::Signed, 16, ""},
    {"unsigned __int128", Kind::Unsigned, 16, ""},
    {"float", Kind::Float, 4, "float"},
    {"double", Kind::Float, 8, "double"},
    {"long double", Kind::Float, 16, ""},
    {"_Float16", Kind::Float, 2, ""},
    {"__half", Kind::Float, 2, "__half"},
    {"half", Kind::Float, 2, "half"},
    {"__nv_bfloat16", Kind::Float, 2, "__nv_bfloat16"},
    {"__nv_fp8_e4m3", Kind::Float, 1, ""},
    {"__nv_fp8_e5m2", Kind::Float, 1, ""},
};

bool is_alias(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

Kind kind_of(const Die& die) {
  const int tag = die.tag();
  if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) return Kind::Struct;
  return tag == DW_TAG_enumeration_type ? Kind::Enum : Kind::Other;
}

// 0 when the program works it out as it runs.
std::uint64_t element_count(const Die& dimension) {
  if (const auto count = dimension.number(DW_AT_count)) return *count;
  const auto last = dimension.number(DW_AT_upper_bound);
  return last ? *last + 1 : 0;
}

std::string_view without_qualifiers(std::string_view name) {
  for (const std::string_view word : {"const", "volatile", "__restrict__", "__restrict", "restrict", "struct"}) {
    if (name.size() <= word.size()) continue;
    if (name.starts_with(word) && name[word.size()] == ' ') return without_qualifiers(trim(name.substr(word.size())));
    const std::string_view front = name.substr(0, name.size() - word.size());
    if (name.ends_with(word) && !is_identifier_character(front.back())) return without_qualifiers(trim(front));
  }
  return name;
}

}  // namespace

const Type& TypeTable::from(const Die& die) {
  const Type& type = declare(die, 0);
  while (!without_fields_.empty()) {
    const auto [incomplete, entry] = without_fields_.back();
    without_fields_.pop_back();
    add_fields(*incomplete, entry);
  }
  return type;
}

const Type& TypeTable::declare(Die die, int depth) {
  std::string_view alias;  // names the struct of a `typedef struct { ... } Name`
  for (; is_alias(die.tag()) && depth < kMaxNesting; die = die.type(), ++depth) {
    if (die.tag() == DW_TAG_typedef) alias = die.name();
  }
  if (const Die definition = die.reference(DW_AT_signature)) die = definition;
  if (!die || depth >= kMaxNesting) return *builtin("void");

  const int tag = die.tag();
  if (tag == DW_TAG_pointer_type) return pointer_to(declare(die.type(), depth + 1), '*');
  if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
    return pointer_to(declare(die.type(), depth + 1), '&');
  if (tag == DW_TAG_array_type) return declare_array(die, depth);
  if (const auto known = by_entry_.find(die.id()); known != by_entry_.end()) return *known->second;

  const std::string name = builtin_spelling(die.name().empty() ? alias : die.name());
  const std::uint64_t size = die.number(DW_AT_byte_size).value_or(0);
  const Type* type = builtin(name);
  // Clang may only declare a class, such as __half, whose constructors the unit does not compile.
  if (type == nullptr || (size != 0 && (type->size != size || type->kind == Kind::Struct))) {
    Type& made = types_.emplace_back(Type{kind_of(die), name.empty() ? "(unnamed)" : name, size});
    if (made.kind == Kind::Struct) without_fields_.emplace_back(&made, die);
    type = &made;
  }
  by_entry_.emplace(die.id(), type);
  return *type;
}

const Type& TypeTable::declare_array(const Die& die, int depth) {
  const Type* type = &declare(die.type(), depth + 1);
  std::vector<Die> dimensions = die.children();
  std::ranges::reverse(dimensions);
  for (const Die& dimension : dimensions) type = &array_of(*type, element_count(dimension));
  return *type;
}

void TypeTable::add_fields(Type& type, const Die& die) {
  for (const Die& member : die.children()) {
    if (member.tag() != DW_TAG_member && member.tag() != DW_TAG_inheritance) continue;
    // Static members and virtual bases have no fixed offset.
    const auto offset = member.number(DW_AT_data_member_location);
    if (!offset || member.has(DW_AT_bit_size) || member.name().starts_with("_vptr")) continue;
    type.fields.push_back({std::string(member.name()), *offset, &declare(member.type(), 0)});
  }
}

const Type* TypeTable::builtin(std::string_view name) {
  if (const auto known = builtins_.find(name); known != builtins_.end()) return known->second;
  const auto* row = std::ranges::find(kBuiltins, name, &Builtin::name);
  const Type* type = row != std::end(kBuiltins) ? &types_.emplace_back(Type{row->kind, std::string(name), row->size})
                                                : vector_type(name);
  if (type != nullptr) builtins_.emplace(name, type);
  return type;
}

const Type* TypeTable::vector_type(std::string_view name) {
  std::string_view stem = name == "dim3" ? "uint3" : name;
  if (stem.ends_with("_16a") || stem.ends_with("_32a")) stem.remove_suffix(4);
  if (stem.size() < 2 || stem.back() < '1' || stem.back() > '4') return nullptr;
  const auto* row = std::ranges::find(kBuiltins, stem.substr(0, stem.size() - 1), &Builtin::vector_prefix);
  if (row == std::end(kBuiltins)) return nullptr;
  const std::uint64_t count = stem.back() - '0';
  Type vector{Kind::Struct, std::string(name), count * row->size};
  for (std::uint64_t i = 0; i < count; ++i) vector.fields.push_back({{"xyzw"[i]}, i * row->size, builtin(row->name)});
  return &types_.emplace_back(std::move(vector));
}

const Type& TypeTable::pointer_to(const Type& target, char sign) {
  const Type*& type = pointers_[{&target, sign}];
  if (type == nullptr) type = &types_.emplace_back(Type{Kind::Pointer, target.name + sign, sizeof(Address), &target});
  return *type;
}

const Type& TypeTable::array_of(const Type& element, std::uint64_t count) {
  const Type*& type = arrays_[{&element, count}];
  if (type == nullptr) {
    const Type* innermost = &element;
    while (innermost->kind == Kind::Array) innermost = innermost->target;
    std::string name = element.name;
    name.insert(innermost->name.size(), "[" + (count != 0 ? std::to_string(count) : "") + "]");
    type = &types_.emplace_back(Type{Kind::Array, std::move(name), count * element.size, &element});
  }
  return *type;
}

const Type* TypeTable::parse(std::string_view spelling, const std::function<Die(std::string_view)>& find) {
  const std::string_view name = without_qualifiers(trim(spelling));
  if (name.empty()) return nullptr;
  if (name.ends_with('*') || name.ends_with('&')) {
    const std::string_view pointee = trim(name.substr(0, name.size() - 1));
    const Type* target = parse(pointee, find);
    if (target == nullptr) target = &types_.emplace_back(Type{Kind::Other, std::string(without_qualifiers(pointee))});
    return &pointer_to(*target, name.back());
  }
  if (const auto parts = split_outside_brackets(name, "["); name.ends_with(']') && parts.size() > 1) {
    const std::string_view rest = name.substr(name.find('[', parts[0].size()) + 1);
    std::uint64_t count = 0;
    std::from_chars(rest.data(), rest.data() + rest.size(), count);
    const Type* element = parse(std::string(parts[0]).append(rest.substr(rest.find(']') + 1)), find);
    return element != nullptr ? &array_of(*element, count) : nullptr;
  }
  if (const Type* type = builtin(builtin_spelling(name))) return type;
  const Die entry = find(name);
  return entry ? &from(entry) : nullptr;
}

}  // namespace cuvet::debuginfo
