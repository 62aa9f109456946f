cuvet_add_library(cuvet_debuginfo)
target_link_libraries(cuvet_debuginfo PRIVATE PkgConfig::libdw ${ZYDIS_LIBRARY} fmt::fmt)
