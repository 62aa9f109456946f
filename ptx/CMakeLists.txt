cuvet_add_library(cuvet_ptx fmt::fmt-header-only ${ZSTD_LIBRARY} ${LZ4_LIBRARY})
file(GLOB part_sources CONFIGURE_DEPENDS analysis/*.cpp syntax/*.cpp)
target_sources(cuvet_ptx PRIVATE ${part_sources})
# Lets each program that links this drop the parts it does not call.
target_compile_options(cuvet_ptx PRIVATE -ffunction-sections)

cuvet_add_folders(rewrite summary)
