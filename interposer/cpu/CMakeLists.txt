cuvet_add_folders(executor)

# One row for each function that the driver exports, by the names that cuda.h makes programs link to.
file(READ ${CUVET_CUDA_INCLUDE}/cuda.h header)
string(REGEX MATCHALL "CUDAAPI +cu[A-Za-z0-9_]+|cu[A-Za-z0-9]+_v[0-9]|API_PT(DS|SZ)\\(cu[A-Za-z0-9_]+" names "${header}")
list(TRANSFORM names REPLACE "^CUDAAPI +" "")
list(TRANSFORM names REPLACE "^API_PTDS\\((.*)" "\\1;\\1_ptds")
list(TRANSFORM names REPLACE "^API_PTSZ\\((.*)" "\\1;\\1_ptsz")
set(names ${names})
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "^(.+)$" "CUVET_DRIVER_FUNCTION(\\1)")
list(JOIN names "\n" rows)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/driver_functions.inc CONTENT "${rows}\n")

file(GLOB sources CONFIGURE_DEPENDS api/*.cpp device/*.cpp takeover/*.cpp)
add_library(cuvet_cpu SHARED ${sources})
target_include_directories(cuvet_cpu SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(cuvet_cpu PRIVATE cuvet_calls cuvet_checks cuvet_executor cuvet_interposer cuvet_ptx Threads::Threads)
# The library is always preloaded, and older LeakSanitizers crash on the other TLS models.
target_compile_options(cuvet_cpu PRIVATE -ftls-model=initial-exec)
cuvet_make_injected(cuvet_cpu ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Once this is preloaded, whatever asks for the driver gets it instead; see takeover/driver_refusal.cpp.
set_target_properties(cuvet_cpu PROPERTIES NO_SONAME ON)
target_link_options(cuvet_cpu PRIVATE LINKER:-soname,libcuda.so.1)
