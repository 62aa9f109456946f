// What only the compiled code knows about a kernel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ptx/fatbin.h"

namespace cuvet::ptx {

struct CubinKernel {
  struct Parameter {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  std::string name;
  uint32_t registers = 0;
  uint64_t shared_bytes = 0;  // static, as cudaFuncGetAttributes gives it
  uint32_t local_bytes = 0;   // per thread
  uint32_t max_threads = 0;   // from __launch_bounds__, or 0
  std::vector<Parameter> parameters;
};

// Throws Error where `cubin` is malformed.
std::vector<CubinKernel> cubin_kernels(Bytes cubin);

// The architecture of the machine code.
Architecture cubin_architecture(Bytes cubin);

// The architecture of the PTX that it was compiled from, or 0 where the cubin does not say.
uint32_t cubin_source_sm(Bytes cubin);

}  // namespace cuvet::ptx
