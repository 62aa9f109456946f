# cuvet itself needs only the toolkit's headers; nvcc builds the programs that tests and benchmarks check.
find_program(CUVET_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
file(REAL_PATH ${CUVET_NVCC} nvcc_file)
cmake_path(GET nvcc_file PARENT_PATH nvcc_folder)
cmake_path(GET nvcc_folder PARENT_PATH CUVET_TOOLKIT_DIR)
find_path(CUVET_CUDA_INCLUDE cuda_runtime_api.h HINTS ${CUVET_TOOLKIT_DIR}/include REQUIRED)
find_path(CUVET_CUPTI_INCLUDE cupti.h HINTS ${CUVET_TOOLKIT_DIR}/include ${CUVET_TOOLKIT_DIR}/extras/CUPTI/include REQUIRED)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUVET_CUDA_INCLUDE} ${CUVET_CUPTI_INCLUDE})

# cuvet_nvcc(OUTPUT SOURCES a.cu... [FLAGS ...] [DEPENDS ...]): a rule that makes OUTPUT with one nvcc command.
function(cuvet_nvcc output)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS;DEPENDS")
  list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CUVET_NVCC} ${arg_SOURCES} ${arg_FLAGS} -o ${output}
    DEPENDS ${arg_SOURCES} ${arg_DEPENDS}
    VERBATIM)
endfunction()
