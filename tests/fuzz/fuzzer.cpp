#include <cstdint>

#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  cuvet::test::CUVET_EXERCISE({reinterpret_cast<const char*>(data), size});
  return 0;
}
