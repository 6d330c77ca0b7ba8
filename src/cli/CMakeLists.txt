find_package(CLI11 CONFIG REQUIRED)
pkg_check_modules(VARVE_EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(VARVE_TOML REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(VARVE_SQLITE REQUIRED IMPORTED_TARGET sqlite3)

varve_library(cli varve_service)
target_link_libraries(varve_cli PRIVATE
  varve_hadoop varve_http varve_process varve_thrift
  varve_grpc varve_postgres varve_s3 varve_transfer CLI11::CLI11 PkgConfig::VARVE_EDIT PkgConfig::VARVE_TOML)
target_link_libraries(varve_cli PRIVATE varve_connectors PkgConfig::VARVE_SQLITE absl::strings)
foreach(shell bash zsh fish)
  varve_embed(varve_cli ${shell}_completion ${PROJECT_SOURCE_DIR}/packaging/completion/varve.${shell})
endforeach()
target_compile_definitions(varve_cli PRIVATE VARVE_VERSION="${PROJECT_VERSION}")

add_executable(varve main.cc)
set_target_properties(varve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Nothing refers to a command but its own registration.
target_link_libraries(varve PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,varve_cli>" varve_allocator)
varve_warnings(varve)
