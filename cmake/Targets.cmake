function(cuvet_add_folders)
  foreach(folder IN LISTS ARGN)
    file(GLOB list_file CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
    if(list_file)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()

# cuvet_add_library(NAME [LIBRARIES...]): a static library of the .cpp files in the current folder.
function(cuvet_add_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Makes TARGET fit to live in a user's process: it brings its own C++ runtime and exports only what EXPORTS lists.
function(cuvet_make_injected target exports)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CUVET_LIB_DIR} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections,-z,defs,-z,now,-z,nodelete)
  target_compile_options(${target} PRIVATE ${CUVET_INJECTED_FLAGS})
endfunction()

# cuvet_add_suite(NAME [LIBRARIES...]): a GoogleTest program of the .cpp files in the current folder.
function(cuvet_add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock_main ${ARGN})
  # Test bodies take several times longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE
    CUVET_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CUVET_SUITE_DIR="${CMAKE_CURRENT_BINARY_DIR}"
    CUVET_COMMAND="${CUVET_BIN_DIR}/cuvet" CUVET_NVCC="${CUVET_NVCC}")
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

# cuvet_embed(TARGET FILES...): TARGET's sources can include "NAME.inc", the text of a file as a string literal.
function(cuvet_embed target)
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    cmake_path(GET file FILENAME name)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
