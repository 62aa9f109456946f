cuvet_add_library(cuvet_cli cuvet_gate cuvet_run CLI11::CLI11 tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
cuvet_embed(cuvet_cli manual.1.in completion.bash.in ${PROJECT_SOURCE_DIR}/docs/report.schema.json)
# CLI11's templates take long to optimise, and run once.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
