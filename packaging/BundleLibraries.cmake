# CPack runs this on the staged tree. A tarball cannot depend on packages, so it carries the libraries that a bare
# machine lacks, each with its licence notice.
cmake_policy(VERSION 3.22)
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${stage}/bin/cuvet
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")

foreach(library IN LISTS libraries CPACK_CUVET_UNWIND_LIBRARY)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(COPY_FILE ${file} ${stage}/lib/cuvet/${name})

  cmake_path(GET file FILENAME file_name)
  execute_process(COMMAND dpkg-query --search */${file_name}
    OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  list(APPEND packages ${package})
endforeach()

# These are compiled into cuvet itself.
list(APPEND packages libcli11-dev liblz4-dev libzstd-dev nlohmann-json3-dev)
set(notices ${stage}/share/doc/cuvet/third-party)
file(MAKE_DIRECTORY ${notices})
foreach(package IN LISTS packages)
  file(COPY_FILE /usr/share/doc/${package}/copyright ${notices}/${package}.txt)
endforeach()
execute_process(COMMAND dpkg-query --show "--showformat=\${Package}: built from \${source:Package} \${source:Version}\\n" ${packages}
  OUTPUT_FILE ${notices}/SOURCES.txt COMMAND_ERROR_IS_FATAL ANY)
file(COPY /usr/share/common-licenses DESTINATION ${notices})
