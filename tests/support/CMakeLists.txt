find_package(GTest CONFIG REQUIRED)

add_library(test_pch OBJECT pch.cc)
target_compile_options(test_pch PRIVATE -O0 -fpch-preprocess)
target_link_libraries(test_pch PRIVATE GTest::gtest fmt::fmt)
target_precompile_headers(test_pch PRIVATE
  <algorithm> <expected> <functional> <map> <random> <set> <span> <thread> <fmt/format.h>
  <gtest/gtest.h>)
varve_warnings(test_pch)
