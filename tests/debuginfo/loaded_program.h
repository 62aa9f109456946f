#pragma once

// Runs functions of a compiled test program inside the suite, and tells a HostProgram of the CUDA calls that they make.

#include <string>
#include <vector>

#include "src/debuginfo/host_program.h"

namespace cuvet::test {

struct Call {
  CallId id = 0;
  StackId stack = 0;
  Address pointer = 0;  // the first argument; of a launch, the kernel's
};

class LoadedProgram {
 public:
  explicit LoadedProgram(const std::string& build);

  HostProgram& info() { return info_; }
  // Gives the last CUDA call that the function made.
  Call run(const std::string& function);
  Call record(const char* api, const void* pointer, const Operation& operation, const void* return_address);

  static LoadedProgram& running();

 private:
  ObjectCache objects_;
  HostProgram info_{objects_};
  void* library_;
  Call last_;
};

// The line of a file in programs/ that ends in the comment "// MARK".
std::uint32_t line_of(const std::string& file, const std::string& mark);

}  // namespace cuvet::test
