find_package(spdlog CONFIG REQUIRED)
varve_library(base fmt::fmt Threads::Threads absl::flat_hash_map absl::flat_hash_set absl::time)
target_link_libraries(varve_base PRIVATE spdlog::spdlog)
