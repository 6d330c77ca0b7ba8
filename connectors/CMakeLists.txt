find_package(simdjson CONFIG REQUIRED)
pkg_check_modules(VARVE_SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(VARVE_XXHASH REQUIRED IMPORTED_TARGET libxxhash)

varve_library(connectors JOINED varve_base)
target_include_directories(varve_connectors PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(varve_connectors PRIVATE
  varve_edn varve_wire varve_postgres absl::strings simdjson::simdjson
  PkgConfig::VARVE_SQLITE PkgConfig::VARVE_XXHASH)
