#include "rules/program_info.h"

namespace cuvet {
namespace {

const Type::Field* field_at(const Type& type, std::uint64_t offset) {
  for (const Type::Field& field : type.fields) {
    const bool empty = field.type->kind == Type::Kind::Struct && field.type->fields.empty();
    if (!empty && offset >= field.offset && offset - field.offset < field.type->size) return &field;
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
