add_library(fuzz_exercise STATIC exercise.cpp)
target_link_libraries(fuzz_exercise PUBLIC cuvet_summary)

# To fuzz:
#   CXX=clang++ cmake -B build-fuzz -DCMAKE_CXX_FLAGS="-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
#   cmake --build build-fuzz --target fuzz_ptx fuzz_image
# Seed them with small PTX files or fatbins, and make any input that crashes a test in tests/ptx.
foreach(input ptx image)
  add_executable(fuzz_${input} EXCLUDE_FROM_ALL fuzzer.cpp)
  target_compile_definitions(fuzz_${input} PRIVATE CUVET_EXERCISE=exercise_${input})
  target_link_libraries(fuzz_${input} PRIVATE fuzz_exercise -fsanitize=fuzzer)
endforeach()
