// Formats as a GPU's printf does, mistakes included.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuvet::cpu {

class PrintfArguments {
 public:
  virtual ~PrintfArguments() = default;
  // The next argument of 4 or 8 bytes, which is aligned to its size.
  virtual uint64_t next(unsigned bytes) = 0;
  virtual std::string string_at(uint64_t address) = 0;
};

struct Printed {
  std::string text;
  int arguments = 0;
};

Printed format_device_printf(std::string_view format, PrintfArguments& arguments);

}  // namespace cuvet::cpu
