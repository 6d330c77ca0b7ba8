find_package(OpenSSL REQUIRED)
pkg_check_modules(VARVE_GRPC REQUIRED IMPORTED_TARGET grpc++)
varve_library(grpc varve_service varve_wire)
target_link_libraries(varve_grpc PRIVATE OpenSSL::SSL PkgConfig::VARVE_GRPC absl::synchronization)
