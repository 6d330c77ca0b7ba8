varve_test(differential varve_engine varve_query test_disk)
# The reference is naive on purpose. Optimized, it checks several times as many queries.
set_target_properties(differential_test PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(differential_test PRIVATE -O1)
