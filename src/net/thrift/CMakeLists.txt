pkg_check_modules(VARVE_THRIFT REQUIRED IMPORTED_TARGET thrift)
find_program(VARVE_THRIFT_COMPILER thrift REQUIRED)

# The structs of proto/pegasus_meta.thrift, as "wire/pegasus_meta_types.h". The compiler's code for
# pegasus_bare.thrift would be wrong, so ours takes its place.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(idl ${PROJECT_SOURCE_DIR}/proto/pegasus_meta.thrift)
file(CONFIGURE OUTPUT ${generated}/wire/pegasus_bare_types.h
  CONTENT "#include <net/thrift/bare_types.h>\n")
add_custom_command(
  OUTPUT ${generated}/wire/pegasus_meta_types.cpp ${generated}/wire/pegasus_meta_types.h
  COMMAND ${VARVE_THRIFT_COMPILER} -out ${generated}/wire
    --gen cpp:no_default_operators,no_ostream_operators,moveable_types ${idl}
  DEPENDS ${idl} ${PROJECT_SOURCE_DIR}/proto/pegasus_bare.thrift)
add_library(varve_thrift_structs STATIC ${generated}/wire/pegasus_meta_types.cpp)
target_include_directories(varve_thrift_structs PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(varve_thrift_structs PRIVATE -Wno-deprecated-declarations)
target_link_libraries(varve_thrift_structs PUBLIC PkgConfig::VARVE_THRIFT)

varve_library(thrift JOINED varve_service)
target_link_libraries(varve_thrift PRIVATE varve_thrift_structs varve_wire)

# Thrift puts a byte from the wire in an enum before it checks it, which GCC allows.
foreach(target varve_thrift varve_thrift_structs)
  target_compile_options(${target} PRIVATE -fno-strict-enums -fno-sanitize=enum)
endforeach()
