cuvet_add_library(cuvet_report cuvet_rules fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(cuvet_report PUBLIC CUVET_VERSION="${PROJECT_VERSION}")
cuvet_embed(cuvet_report html/page.html html/page.css html/drawings.js html/page.js)
