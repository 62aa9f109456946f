# The command looks for its libraries in ../lib/cuvet, so bin and lib are the same on every distribution.
install(TARGETS cuvet DESTINATION bin)
install(DIRECTORY ${CUVET_LIB_DIR}/ DESTINATION lib/cuvet)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/cuvet OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/cuvet)
install(DIRECTORY packaging/ci DESTINATION share/doc/cuvet/packaging)
install(DIRECTORY ${CUVET_SHARE_DIR}/ DESTINATION share)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cuvetConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES packaging/cuvetConfig.cmake ${PROJECT_BINARY_DIR}/cuvetConfigVersion.cmake DESTINATION lib/cmake/cuvet)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME cuvet-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The cuvet developers")
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/BundleLibraries.cmake)
set(CPACK_CUVET_UNWIND_LIBRARY ${UNWIND_LIBRARY}.8)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "cuvet runs an unmodified CUDA program, on a GPU or without one, and reports\neach memory mistake with its cause, source line and fix.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libunwind8)  # loaded at run time, where dpkg-shlibdeps cannot see it
include(CPack)
