cuvet_add_suite(run_tests nlohmann_json::nlohmann_json test_support util)
