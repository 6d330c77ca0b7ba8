find_package(GTest CONFIG REQUIRED)

set(entry ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)
set(libraries varve_hadoop varve_thrift varve_wire test_hub)

# Replays the seeds, and what the fuzzers have found.
varve_test(fuzz ${libraries} WITHOUT ${entry})

# Only the preset `fuzz` can link this.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_executable(fuzzer ${sources})
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fuzzer PRIVATE ${libraries})
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
varve_warnings(fuzzer)
