cuvet_add_folders(debuginfo kernels run report gate cli)

add_executable(cuvet main.cpp)
target_link_libraries(cuvet PRIVATE cuvet_cli)
set_target_properties(cuvet PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CUVET_BIN_DIR} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib/cuvet")
# The older DT_RPATH, unlike DT_RUNPATH, also finds what the tarball's libraries need in their turn.
target_link_options(cuvet PRIVATE LINKER:--disable-new-dtags)
# These sanitizers cannot go inside a library that hooks malloc, so such a command borrows another build's libraries.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=(address|thread)")
  add_dependencies(cuvet cuvet_interposer cuvet_cpu)
endif()

# The manual page and the completion scripts come from the command's own table of options.
function(generate_with_cuvet kind file)
  cmake_path(GET file PARENT_PATH folder)
  add_custom_command(TARGET cuvet POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CUVET_SHARE_DIR}/${folder}
    COMMAND cuvet --generate ${kind} > ${CUVET_SHARE_DIR}/${file})
endfunction()
generate_with_cuvet(man man/man1/cuvet.1)
generate_with_cuvet(bash bash-completion/completions/cuvet)
generate_with_cuvet(zsh zsh/vendor-completions/_cuvet)
generate_with_cuvet(fish fish/vendor_completions.d/cuvet.fish)
