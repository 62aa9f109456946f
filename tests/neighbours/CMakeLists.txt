cuvet_add_suite(neighbours_tests nlohmann_json::nlohmann_json test_support)
target_compile_definitions(neighbours_tests PRIVATE CUVET_TOOLKIT_DIR="${CUVET_TOOLKIT_DIR}"
  CUVET_INTERPOSER="$<TARGET_FILE:cuvet_interposer>")
