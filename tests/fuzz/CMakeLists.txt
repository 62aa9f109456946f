# The suites use these two with seeded changes. fuzz.sh builds the rest, and runs it.
add_library(fuzz_exercise STATIC exercise.cpp)
target_link_libraries(fuzz_exercise PUBLIC cuvet_rewrite cuvet_summary)
add_library(event_stream STATIC event_stream.cpp)
target_link_libraries(event_stream PUBLIC cuvet_report test_recording)

add_executable(make_seeds EXCLUDE_FROM_ALL make_seeds.cpp)
target_link_libraries(make_seeds PRIVATE event_stream test_support)

foreach(input ptx image)
  add_executable(fuzz_${input} EXCLUDE_FROM_ALL fuzzer.cpp)
  target_compile_definitions(fuzz_${input} PRIVATE CUVET_EXERCISE=exercise_${input})
  target_link_libraries(fuzz_${input} PRIVATE fuzz_exercise -fsanitize=fuzzer)
endforeach()
add_executable(fuzz_events EXCLUDE_FROM_ALL event_fuzzer.cpp)
target_link_libraries(fuzz_events PRIVATE event_stream -fsanitize=fuzzer)
