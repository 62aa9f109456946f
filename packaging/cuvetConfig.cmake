if(NOT TARGET cuvet::cuvet)
  get_filename_component(_cuvet_command "${CMAKE_CURRENT_LIST_DIR}/../../../bin/cuvet" REALPATH)
  add_executable(cuvet::cuvet IMPORTED)
  set_target_properties(cuvet::cuvet PROPERTIES IMPORTED_LOCATION "${_cuvet_command}")
  unset(_cuvet_command)
endif()

# cuvet_add_test(NAME name COMMAND program [args...] [OPTIONS cuvet-options...] [WORKING_DIRECTORY folder])
# A test that runs the program under cuvet. The program may be a target, and passes if it never uses CUDA.
function(cuvet_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: cuvet_add_test(NAME name COMMAND program [args...] [OPTIONS ...] [WORKING_DIRECTORY folder])")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  # An expression, since the target may be defined after this call.
  string(REGEX REPLACE "^([A-Za-z0-9_.+:-]+)(;.*)?$"
    "$<$<TARGET_EXISTS:\\1>:$<TARGET_FILE:\\1>>$<$<NOT:$<TARGET_EXISTS:\\1>>:\\1>\\2" command "${arg_COMMAND}")
  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"
    COMMAND cuvet::cuvet --allow-no-cuda ${arg_OPTIONS} -- ${command})
endfunction()
