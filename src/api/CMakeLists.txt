varve_library(api varve_service)

# What programs link. It shows them include/ and nothing of src/.
add_library(varve_public INTERFACE)
target_include_directories(varve_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(varve_public INTERFACE cxx_std_23)
target_link_libraries(varve_public INTERFACE $<LINK_ONLY:varve_api>)
add_library(Varve::varve ALIAS varve_public)
