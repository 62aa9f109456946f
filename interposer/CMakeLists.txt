# One `case` for each enumerator in HEADER that starts with PREFIX.
function(write_error_names header prefix output)
  file(READ ${CUVET_CUDA_INCLUDE}/${header} text)
  string(REGEX MATCHALL "\n +${prefix}[A-Za-z0-9_]* += +[0-9]+" rows "${text}")
  list(TRANSFORM rows REPLACE "\n +([A-Za-z0-9_]+) += +([0-9]+)" "case \\2: return \"\\1\"@end@")
  list(JOIN rows "\n" cases)
  set(end ";")
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/${output} CONTENT "${cases}\n" @ONLY)
endfunction()
write_error_names(driver_types.h "cuda(Success|Error)" runtime_error_names.inc)
write_error_names(cuda.h "CUDA_(SUCCESS|ERROR_)" driver_error_names.inc)

# The headers that an adapter needs.
add_library(cuvet_calls INTERFACE)
target_include_directories(cuvet_calls SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(cuvet_calls INTERFACE cuda_headers)

cuvet_add_folders(channel memory checks cpu)

file(GLOB sources CONFIGURE_DEPENDS calls/*.cpp gpu/*.cpp host/*.cpp)
set(clear_pattern ${CMAKE_CURRENT_BINARY_DIR}/clear_pattern.ptx)
cuvet_nvcc(${clear_pattern} SOURCES gpu/clear_pattern.cu DEPENDS ${PROJECT_SOURCE_DIR}/ptx/rewrite/protocol.h
  FLAGS -ptx -std=c++17 -arch=compute_75 -I${PROJECT_SOURCE_DIR})
set_source_files_properties(gpu/library_operands.cpp PROPERTIES
  OBJECT_DEPENDS ${clear_pattern} COMPILE_DEFINITIONS CUVET_CLEAR_PATTERN="${clear_pattern}")
add_library(cuvet_interposer SHARED ${sources} ${clear_pattern})
target_link_libraries(cuvet_interposer PRIVATE cuvet_calls cuvet_channel cuvet_memory cuvet_ptx $<TARGET_NAME_IF_EXISTS:cuvet_checks>)
# The library is always preloaded, and the other TLS models may call malloc.
target_compile_options(cuvet_interposer PRIVATE -ftls-model=initial-exec -fno-builtin-malloc -fno-builtin-calloc)
# Left to itself GCC clears and copies a call's record with `rep`, which is slow to start.
target_compile_options(cuvet_interposer PRIVATE $<$<CXX_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
target_compile_options(cuvet_memory PRIVATE -ftls-model=initial-exec)
cuvet_make_injected(cuvet_interposer ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
