cuvet_add_suite(command_tests test_support nlohmann_json::nlohmann_json)
add_dependencies(command_tests cuvet)
target_compile_definitions(command_tests PRIVATE CUVET_BUILD_DIR="${PROJECT_BINARY_DIR}")
