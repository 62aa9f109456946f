cuvet_add_suite(run_tests event_stream nlohmann_json::nlohmann_json test_support util)
