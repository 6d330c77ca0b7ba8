# The programs that the workloads time, as build/bench/<name>.
add_custom_target(bench)

function(bench_driver name)
  cmake_parse_arguments(PARSE_ARGV 1 driver "" "" "SOURCES;LINKS")
  add_executable(bench_${name} ${driver_SOURCES})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(bench_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(bench_${name} PRIVATE ${driver_LINKS} fmt::fmt varve_allocator)
  varve_warnings(bench_${name})
  add_dependencies(bench bench_${name})
endfunction()

bench_driver(time_query SOURCES drivers/time_query.cc LINKS varve_engine varve_query)
pkg_check_modules(VARVE_SQLITE REQUIRED IMPORTED_TARGET sqlite3)
bench_driver(time_lookups SOURCES drivers/time_lookups.cc
  LINKS varve_public varve_edn PkgConfig::VARVE_SQLITE)
bench_driver(insert_items SOURCES drivers/insert_items.cc drivers/connection.cc
  LINKS varve_edn varve_wire nghttp2)
bench_driver(append_batches SOURCES drivers/append_batches.cc LINKS varve_edn varve_hadoop)
bench_driver(load_devices
  SOURCES drivers/load_devices.cc drivers/device.cc drivers/web_socket.cc drivers/connection.cc
  LINKS varve_auth varve_edn varve_wire nghttp2)
