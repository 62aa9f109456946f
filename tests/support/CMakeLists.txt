add_library(test_support STATIC support.cpp)
target_compile_definitions(test_support PRIVATE
  CUVET_COMMAND="${CUVET_BIN_DIR}/cuvet" CUVET_NVCC="${CUVET_NVCC}" CUVET_PROGRAM_CACHE="${CMAKE_CURRENT_BINARY_DIR}/programs"
  CUVET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(test_recording STATIC recording.cpp)
target_link_libraries(test_recording PUBLIC cuvet_run)
target_compile_definitions(test_recording PRIVATE CUVET_COMMAND="${CUVET_BIN_DIR}/cuvet")
