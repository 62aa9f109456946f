find_package(ZLIB REQUIRED)

cuvet_add_library(cuvet_debuginfo cuvet_rules)
target_link_libraries(cuvet_debuginfo PRIVATE cuvet_ptx PkgConfig::libdw ${ZYDIS_LIBRARY} ZLIB::ZLIB fmt::fmt)
