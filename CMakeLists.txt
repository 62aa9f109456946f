cmake_minimum_required(VERSION 3.22)
project(cuvet VERSION 0.2.0 DESCRIPTION "Names the cause of a CUDA program's garbage or crash" LANGUAGES CXX)

option(CUVET_TESTS "Build the tests and benchmarks" ON)
option(CUVET_WERROR "Treat compiler warnings as errors" OFF)
set(CUVET_INJECTED_FLAGS "" CACHE STRING "A list of compiler flags for the preloaded libraries' own sources")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the layout of an install, so the command finds its libraries in one way.
set(CUVET_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(CUVET_LIB_DIR ${PROJECT_BINARY_DIR}/lib/cuvet)
set(CUVET_SHARE_DIR ${PROJECT_BINARY_DIR}/share)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${CUVET_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/Dependencies.cmake)
include(cmake/Toolkit.cmake)
include(cmake/Targets.cmake)

cuvet_add_folders(ptx interposer rules src)
include(cmake/Install.cmake)
if(CUVET_TESTS)
  enable_testing()
  cuvet_add_folders(tests bench)
endif()
