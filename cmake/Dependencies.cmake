# Libraries that several folders use. A folder finds those that only it needs.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)

add_library(varve_allocator INTERFACE)
if(VARVE_MIMALLOC)
  find_library(VARVE_MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_compile_definitions(varve_allocator INTERFACE VARVE_MIMALLOC)
  target_link_libraries(varve_allocator INTERFACE
    -Wl,--push-state,--no-as-needed ${VARVE_MIMALLOC_LIBRARY} -Wl,--pop-state)
endif()
