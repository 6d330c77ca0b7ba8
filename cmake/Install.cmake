# What `cmake --install` copies, as the components `library` and `program`. No file names the prefix,
# so the result can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Varve)
varve_archive(${PROJECT_BINARY_DIR}/libvarve.a)
configure_package_config_file(cmake/VarveConfig.cmake.in for-install/VarveConfig.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(for-install/VarveConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/libvarve.a TYPE LIB)
install(DIRECTORY include/varve TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/for-install/ DESTINATION ${package})

if(NOT VARVE_PROGRAM)
  return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
# The program and its connectors find each other by these two paths.
install(TARGETS varve DESTINATION bin)
foreach(store postgresql sqlite)
  install(PROGRAMS packaging/connector.sh DESTINATION libexec/varve/connectors RENAME varve-${store})
endforeach()

set(share ${CMAKE_INSTALL_DATADIR})
install(FILES packaging/completion/varve.bash
  DESTINATION ${share}/bash-completion/completions RENAME varve)
install(FILES packaging/completion/varve.zsh DESTINATION ${share}/zsh/site-functions RENAME _varve)
install(FILES packaging/completion/varve.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES packaging/varve.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md LICENSE ${VARVE_CONSOLE_NOTICES} DESTINATION ${share}/doc/varve)
install(DIRECTORY docs examples proto DESTINATION ${share}/doc/varve USE_SOURCE_PERMISSIONS
  REGEX "/(node_modules|__pycache__|build|[.]gitignore)$" EXCLUDE)
