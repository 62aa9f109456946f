cuvet_add_suite(debuginfo_tests cuvet_debuginfo test_support ${CMAKE_DL_LIBS})
# The programs are libraries that the suite loads, and their CUDA calls land in it.
set_target_properties(debuginfo_tests PROPERTIES ENABLE_EXPORTS ON)
find_program(CUVET_GXX g++ REQUIRED)
find_program(CUVET_CLANGXX clang++ REQUIRED)

# add_program(NAME SOURCE COMPILER FLAGS... [THEN COMMAND ...]): builds programs/SOURCE into NAME.so.
function(add_program name source compiler)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "THEN")
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(
    OUTPUT ${name}.so
    COMMAND ${compiler} -std=c++17 ${arg_UNPARSED_ARGUMENTS} -c ${source} -o ${name}.o
    COMMAND ${CUVET_GXX} -shared ${name}.o -o ${name}.so
    ${arg_THEN}
    DEPENDS ${source}
    VERBATIM)
  target_sources(debuginfo_tests PRIVATE ${name}.so)
endfunction()

set(gcc ${CUVET_GXX} -x c++ -fPIC)
set(clang ${CUVET_CLANGXX} -x c++ -fPIC)
add_program(gcc_O0 host.cu ${gcc} -g)
add_program(gcc_O2 host.cu ${gcc} -g -O2)
add_program(clang_O0 host.cu ${clang} -g)
add_program(clang_O2 host.cu ${clang} -g -O2)
add_program(gcc_split host.cu ${gcc} -g -gsplit-dwarf -fno-plt)
add_program(clang_split host.cu ${clang} -g -gsplit-dwarf -O2)
add_program(gcc_separate host.cu ${gcc} -gdwarf-4 -O2 -fcf-protection -fstack-protector-strong THEN
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug --compress-debug-sections gcc_separate.so gcc_separate.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=gcc_separate.debug gcc_separate.so)
add_program(gcc_lto host.cu ${gcc} -g -O2 -flto)
add_program(gcc_symbols host.cu ${gcc})
add_program(gcc_stripped host.cu ${gcc} -O2 THEN COMMAND ${CMAKE_STRIP} gcc_stripped.so)

set(nvcc ${CUVET_NVCC} -arch=compute_90 -Xcompiler -fPIC)
add_program(nvcc_O0 launches.cu ${nvcc} -g)
add_program(nvcc_O2 launches.cu ${nvcc} -g -O2)
add_program(nvcc_clang launches.cu ${nvcc} -g -O2 -ccbin ${CUVET_CLANGXX} -allow-unsupported-compiler)
add_program(nvcc_symbols launches.cu ${nvcc})
