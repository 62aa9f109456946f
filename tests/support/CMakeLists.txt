cuvet_add_library(test_support)
target_compile_definitions(test_support PRIVATE
  CUVET_COMMAND="${CUVET_BIN_DIR}/cuvet" CUVET_NVCC="${CUVET_NVCC}" CUVET_PROGRAM_CACHE="${CMAKE_CURRENT_BINARY_DIR}/programs"
  CUVET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
