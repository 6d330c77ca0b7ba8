find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
varve_library(http varve_journal varve_service)
target_link_libraries(varve_http PRIVATE OpenSSL::SSL ZLIB::ZLIB absl::strings)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
varve_embed(varve_http openapi_json ${PROJECT_SOURCE_DIR}/proto/openapi.json)
