find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS context)

file(GLOB simulator_sources CONFIGURE_DEPENDS world/*.cc trials/*.cc)
add_library(test_simulator STATIC ${simulator_sources})
target_link_libraries(test_simulator PUBLIC varve_cluster test_disk PRIVATE varve_wire Boost::context)
varve_warnings(test_simulator)

varve_test(simulation test_simulator varve_allocator WITHOUT ${simulator_sources})
# The linker gives every library the tests' copies of shared templates, so these are optimized too.
set_target_properties(simulation_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(simulation_test PRIVATE -O1)
