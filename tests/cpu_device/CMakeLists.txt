cuvet_add_suite(cpu_device_tests test_support)
target_sources(cpu_device_tests PRIVATE ${PROJECT_SOURCE_DIR}/interposer/cpu/device/range_allocator.cpp)
target_compile_definitions(cpu_device_tests PRIVATE CUVET_TOOLKIT_DIR="${CUVET_TOOLKIT_DIR}")
