add_library(executor_forms STATIC forms/forms.cpp forms/form_kernels.cpp)
# Long lists of strings take far longer to optimise than to run.
set_source_files_properties(forms/forms.cpp PROPERTIES COMPILE_OPTIONS -O0)

# On a machine with a GPU: record_gpu_answers > tests/executor/gpu_answers.txt
find_library(CUDA_DRIVER_STUB cuda HINTS ${CUVET_TOOLKIT_DIR}/lib64/stubs ${CUVET_TOOLKIT_DIR}/lib/stubs)
if(CUDA_DRIVER_STUB)
  add_executable(record_gpu_answers EXCLUDE_FROM_ALL forms/record.cpp)
  target_link_libraries(record_gpu_answers PRIVATE executor_forms cuda_headers ${CUDA_DRIVER_STUB})
  set_target_properties(record_gpu_answers PROPERTIES SKIP_BUILD_RPATH ON)
endif()

cuvet_nvcc(optimized.ptx SOURCES programs/kernels.cu FLAGS -ptx -arch=sm_90 -lineinfo)
cuvet_nvcc(debug.ptx SOURCES programs/kernels.cu FLAGS -ptx -arch=sm_90 -G)

cuvet_add_suite(executor_tests cuvet_executor executor_forms test_support)
target_sources(executor_tests PRIVATE optimized.ptx debug.ptx)
