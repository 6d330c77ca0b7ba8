pkg_check_modules(VARVE_S3 REQUIRED IMPORTED_TARGET libcurl>=7.87 libcrypto expat)
varve_library(s3 JOINED varve_blob)
target_link_libraries(varve_s3 PRIVATE PkgConfig::VARVE_S3 absl::strings)
