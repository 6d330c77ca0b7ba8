find_package(CLI11 CONFIG REQUIRED)
pkg_check_modules(VARVE_EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(VARVE_TOML REQUIRED IMPORTED_TARGET tomlplusplus)

varve_library(cli varve_service varve_grpc)
target_link_libraries(varve_cli PRIVATE CLI11::CLI11 PkgConfig::VARVE_EDIT PkgConfig::VARVE_TOML)
set_source_files_properties(program.cc PROPERTIES
  COMPILE_OPTIONS -Os COMPILE_DEFINITIONS VARVE_VERSION="${PROJECT_VERSION}")
