#pragma once

#include "interposer/events.h"
#include "ptx/summary/summary.h"

namespace cuvet {

// The PTX of one module: one unit, or with -rdc one for each source file.
class DeviceCode {
 public:
  DeviceCode(std::vector<Bytes> images, std::uint32_t architecture);

  // Parses only the units that mention `name`. Empty if none that can be read defines it.
  ptx::Definition find(const std::string& name);

 private:
  struct Unit {
    Bytes image;
    std::string text;
    std::optional<ptx::Module> module;
  };

  const ptx::Module* module_mentioning(Unit& unit, const std::string& name) const;

  std::vector<Unit> units_;
  std::uint32_t architecture_;
};

}  // namespace cuvet
