pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET liblz4 libzstd libxxhash)
varve_library(blob varve_base)
target_link_libraries(varve_blob PRIVATE PkgConfig::COMPRESSION)
