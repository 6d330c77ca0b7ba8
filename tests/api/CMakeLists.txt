# Neither sees src/, so an internal header in include/ fails to compile.
# fmt is for the precompiled header.
varve_test(api Varve::varve fmt::fmt)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/library example)
varve_warnings(lakes)
add_dependencies(api_test lakes)
target_compile_definitions(api_test PRIVATE VARVE_EXAMPLE="$<TARGET_FILE:lakes>")
