# Installs the library, its headers, and the files for find_package and pkg-config. The result can be
# moved to another prefix.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS poolkit EXPORT poolkit INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/poolkit TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/poolkit")

# The library's own dependencies are private, so its target is all that the package needs.
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/poolkit")
install(EXPORT poolkit NAMESPACE poolkit:: FILE poolkitConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(poolkitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/poolkitConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH to_includes "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/poolkit.pc.in poolkit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/poolkit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
