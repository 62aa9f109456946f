add_executable(rules_bench EXCLUDE_FROM_ALL rules_bench.cpp ${PROJECT_SOURCE_DIR}/tests/rules/script.cpp)
target_link_libraries(rules_bench PRIVATE cuvet_rules)
