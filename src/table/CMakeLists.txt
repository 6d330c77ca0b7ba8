find_package(simdjson CONFIG REQUIRED)
varve_library(table varve_db)
target_link_libraries(varve_table PRIVATE simdjson::simdjson)
