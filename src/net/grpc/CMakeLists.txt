pkg_check_modules(VARVE_GRPC REQUIRED IMPORTED_TARGET grpc++)
varve_library(grpc varve_service varve_wire PkgConfig::VARVE_GRPC absl::synchronization)
