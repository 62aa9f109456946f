#pragma once

#include "tests/support/support.h"

namespace cuvet::test {

// What nvcc makes of a file in programs/.
inline std::string compiled(const std::string& name, const std::vector<std::string>& flags) {
  return read_file(compile_cuda("tests/ptx/programs/" + name, flags));
}

inline std::string ptx_of(const std::string& name, const std::string& mode = "-lineinfo") {
  return compiled(name, {"-ptx", "-arch=sm_90", mode});
}

inline std::string hand_written_ptx() { return read_file(CUVET_SOURCE_DIR "/tests/ptx/programs/hand_written.ptx"); }

inline const std::string kPreamble = ".version 8.0\n.target sm_90\n.address_size 64\n";

}  // namespace cuvet::test
