find_package(nlohmann_json CONFIG REQUIRED)
varve_library(sink JOINED varve_engine varve_table varve_wire)
target_link_libraries(varve_sink PRIVATE
  nlohmann_json::nlohmann_json absl::flat_hash_map absl::flat_hash_set absl::strings)
