find_package(nlohmann_json CONFIG REQUIRED)
varve_library(table varve_db)
target_link_libraries(varve_table PRIVATE nlohmann_json::nlohmann_json)
