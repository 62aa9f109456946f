#include "rules/program_info.h"

#include <algorithm>

namespace cuvet {
namespace {

// An empty base class shares its byte with the next field.
bool is_empty(const Type& type) {
  return type.kind == Type::Kind::Struct &&
         std::ranges::all_of(type.fields, [](const Type::Field& field) { return is_empty(*field.type); });
}

const Type::Field* field_at(const Type& type, std::uint64_t offset) {
  for (const Type::Field& field : type.fields) {
    if (offset >= field.offset && offset - field.offset < field.type->size && !is_empty(*field.type)) return &field;
  }
  return nullptr;
}

}  // namespace

Member member_at(const Type& type, std::uint64_t offset) {
  Member member{"", &type, 0};
  while (true) {
    const Type& outer = *member.type;
    const std::uint64_t rest = offset - member.offset;
    if (outer.kind == Type::Kind::Array && outer.target->size != 0) {
      const std::uint64_t index = rest / outer.target->size;
      member.path += "[" + std::to_string(index) + "]";
      member.type = outer.target;
      member.offset += index * outer.target->size;
    } else if (const Type::Field* field = field_at(outer, rest)) {
      if (!field->name.empty()) member.path += "." + field->name;
      member.type = field->type;
      member.offset += field->offset;
    } else {
      return member;
    }
  }
}

}  // namespace cuvet
