#include "src/debuginfo/die.h"

namespace cuvet::debuginfo {

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  Dwarf_Attribute result;
  if (dwarf_attr_integrate(raw(), name, &result) == nullptr) return std::nullopt;
  return result;
}

std::string_view Die::text(unsigned name) const {
  auto value = attribute(name);
  const char* result = value ? dwarf_formstring(&*value) : nullptr;
  return result != nullptr ? result : "";
}

std::optional<std::uint64_t> Die::number(unsigned name) const {
  auto value = attribute(name);
  Dwarf_Word result = 0;
  if (!value || dwarf_formudata(&*value, &result) != 0) return std::nullopt;
  return result;
}

Die Die::reference(unsigned name) const {
  auto value = attribute(name);
  Dwarf_Die result;
  return value && dwarf_formref_die(&*value, &result) != nullptr ? Die(result) : Die();
}

std::vector<Die> Die::children() const {
  std::vector<Die> result;
  Dwarf_Die child;
  for (int status = dwarf_child(raw(), &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    result.emplace_back(child);
  }
  return result;
}

Die Die::declaration() const {
  const Die origin = reference(DW_AT_abstract_origin);
  const Die specification = reference(DW_AT_specification);
  return specification ? specification : origin ? origin : *this;
}

}  // namespace cuvet::debuginfo
