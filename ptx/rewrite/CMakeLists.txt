set(slow_path ${CMAKE_CURRENT_BINARY_DIR}/slow_path.ptx)
cuvet_nvcc(${slow_path} SOURCES slow_path.cu DEPENDS protocol.h
  FLAGS -ptx -rdc=true -std=c++17 -arch=compute_75 -I${PROJECT_SOURCE_DIR})

cuvet_add_library(cuvet_rewrite cuvet_ptx)
target_sources(cuvet_rewrite PRIVATE ${slow_path})
set_source_files_properties(support.cpp PROPERTIES
  OBJECT_DEPENDS ${slow_path} COMPILE_DEFINITIONS CUVET_SLOW_PATH="${slow_path}")
