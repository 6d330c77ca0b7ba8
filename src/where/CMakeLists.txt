find_package(nlohmann_json CONFIG REQUIRED)
find_library(VARVE_PG_QUERY_LIBRARY pg_query REQUIRED)
varve_library(where JOINED varve_table)
target_link_libraries(varve_where PRIVATE nlohmann_json::nlohmann_json absl::strings absl::time
  Threads::Threads ${VARVE_PG_QUERY_LIBRARY})
