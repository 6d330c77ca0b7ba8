varve_library(transfer JOINED varve_table varve_engine)

pkg_check_modules(VARVE_SQLITE REQUIRED IMPORTED_TARGET sqlite3)
target_link_libraries(varve_transfer PRIVATE PkgConfig::VARVE_SQLITE)

find_package(ZLIB REQUIRED)
find_package(simdjson CONFIG REQUIRED)
pkg_check_modules(VARVE_FILES REQUIRED IMPORTED_TARGET libutf8proc libxxhash)
target_link_libraries(varve_transfer PRIVATE
  ZLIB::ZLIB simdjson::simdjson PkgConfig::VARVE_FILES absl::flat_hash_map absl::strings)
