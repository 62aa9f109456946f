find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(device cpu gpu)
  add_test(NAME Cases.${device} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run_cases.py --verbose
    --device ${device} --cuvet ${CUVET_BIN_DIR}/cuvet --nvcc ${CUVET_NVCC} --cache ${CMAKE_CURRENT_BINARY_DIR}/programs)
  set_tests_properties(Cases.${device} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000 RUN_SERIAL ON)
endforeach()
