find_package(spdlog CONFIG REQUIRED)
# Not by its CMake package, which would also ask for a web server.
find_library(VARVE_PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
find_library(VARVE_UTF8PROC_LIBRARY utf8proc REQUIRED)
varve_library(base fmt::fmt Threads::Threads absl::flat_hash_map absl::flat_hash_set absl::time)
target_link_libraries(varve_base PRIVATE
  spdlog::spdlog ${VARVE_PROMETHEUS_LIBRARY} ${VARVE_UTF8PROC_LIBRARY})
