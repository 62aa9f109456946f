cuvet_add_library(cuvet_run cuvet_channel cuvet_debuginfo cuvet_kernels cuvet_rules fmt::fmt ${CMAKE_DL_LIBS})
target_compile_definitions(cuvet_run PRIVATE CUVET_TOOLKIT_DIR="${CUVET_TOOLKIT_DIR}")
