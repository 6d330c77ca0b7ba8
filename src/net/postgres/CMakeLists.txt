pkg_check_modules(VARVE_PQ REQUIRED IMPORTED_TARGET libpq)
varve_library(postgres varve_transfer)
target_link_libraries(varve_postgres PRIVATE PkgConfig::VARVE_PQ)
