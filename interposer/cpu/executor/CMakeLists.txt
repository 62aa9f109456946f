cuvet_add_library(cuvet_executor cuvet_ptx Threads::Threads)
# The handlers rely on loop vectorisation. A fused multiply-add that the PTX did not ask for would change results, and
# one register slot is read as integers and as floats.
target_compile_options(cuvet_executor PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -Wno-psabi)
# Kernels order their loads and stores with `volatile` and fences, which ThreadSanitizer does not model.
set_source_files_properties(access.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
