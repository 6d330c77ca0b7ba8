find_package(nlohmann_json CONFIG REQUIRED)
varve_library(sync JOINED varve_auth varve_engine varve_where varve_wire)
target_link_libraries(varve_sync PRIVATE
  nlohmann_json::nlohmann_json absl::btree absl::flat_hash_map absl::flat_hash_set absl::strings)
