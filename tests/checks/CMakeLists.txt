cuvet_add_suite(checks_tests cuvet_checks cuvet_executor test_support)
target_sources(checks_tests PRIVATE ../executor/test_device.cpp)
target_compile_definitions(checks_tests PRIVATE CUVET_TOOLKIT_DIR="${CUVET_TOOLKIT_DIR}")
