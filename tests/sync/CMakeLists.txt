find_package(GTest CONFIG REQUIRED)

# A hub with model devices, which the fuzzer uses too.
file(GLOB rig hub_rig.cc model_device*.cc)
add_library(test_hub STATIC ${rig})
target_compile_options(test_hub PRIVATE -O0)
target_link_libraries(test_hub PUBLIC varve_sync test_disk GTest::gtest)
varve_warnings(test_hub)

varve_test(sync test_hub WITHOUT ${rig})
