# What `cmake --install` puts in place beside the command: the library, its headers and its package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)

install(TARGETS headrace EXPORT headraceTargets)
install(DIRECTORY include/headrace TYPE INCLUDE)
install(EXPORT headraceTargets NAMESPACE headrace:: DESTINATION ${package_folder})

cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST library_prefixes)
list(PREPEND library_prefixes ${CMAKE_PREFIX_PATH})
configure_file(cmake/headraceConfig.cmake.in package/headraceConfig.cmake @ONLY)
# Source that works with one version works with all later ones.
write_basic_package_version_file(package/headraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})
install(FILES cmake/Dependencies.cmake cmake/Missing.cmake DESTINATION ${package_folder})
