#pragma once

// How reports spell the model's enumerations, in the order of their enumerators.

#include <array>
#include <string_view>

#include "src/report/report.h"

namespace cuvet {

inline constexpr int kReportFormat = 1;

using Name = std::string_view;

constexpr std::array<Name, 2> names_of(Severity) { return {"warning", "error"}; }
constexpr std::array<Name, 2> names_of(DeviceKind) { return {"gpu", "cpu"}; }
constexpr std::array<Name, 4> names_of(Owner) { return {"user", "toolkit", "system", "library"}; }
constexpr std::array<Name, 3> names_of(TimelineEntry::Kind) { return {"kernel", "copy", "memset"}; }
constexpr std::array<Name, 4> names_of(BufferPicture::Range::Kind) {
  return {"allocated", "copied", "accessed", "intended"};
}

template <typename Enum>
constexpr Name name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace cuvet
