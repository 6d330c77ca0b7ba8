find_package(GTest CONFIG REQUIRED)

add_library(test_pch OBJECT pch.cc)
target_compile_options(test_pch PRIVATE -O0 -fpch-preprocess -pthread)
target_link_libraries(test_pch PRIVATE GTest::gtest fmt::fmt)
target_precompile_headers(test_pch PRIVATE
  <algorithm> <expected> <functional> <map> <random> <set> <span> <thread> <fmt/format.h>
  <gtest/gtest.h>)
varve_warnings(test_pch)

# Optimized, unlike the tests: simulations spend their time here.
add_library(test_disk STATIC simulated_disk.cc simulated_file.cc)
target_include_directories(test_disk PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_disk PUBLIC varve_base)
varve_warnings(test_disk)
