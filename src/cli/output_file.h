#pragma once

#include <filesystem>
#include <string_view>

#include "src/run/descriptor.h"

namespace cuvet {

// Where one output goes: a file, a device or pipe, or standard output for "-". Failures throw, with the name and cause.
class OutputFile {
 public:
  // Throws if it could not be written, and changes nothing.
  explicit OutputFile(std::filesystem::path name);

  // False for what is written in place: devices, pipes and the names of open descriptors.
  static bool is_replaceable(const std::filesystem::path& name);

  // Readers see the old text or all of the new, and a failure leaves the old.
  void replace(std::string_view text);
  void append(std::string_view text);

  // Absolute and without links, if it is replaceable.
  const std::filesystem::path& target() const { return target_; }

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path name_, target_;
  bool replaceable_;
  Descriptor stream_;  // stays open between appends, or the reader of a named pipe would see its end
};

// Returns 0, or the error's number.
int write_all(int descriptor, std::string_view text);

}  // namespace cuvet
