# Adds every folder below `root` that has a CMakeLists.txt. `support` goes first, because a
# precompiled header must be defined before it is reused.
function(varve_add_folders root)
  file(GLOB first ${root}/support/CMakeLists.txt)
  file(GLOB lists CONFIGURE_DEPENDS ${root}/*/CMakeLists.txt ${root}/net/*/CMakeLists.txt)
  list(PREPEND lists ${first})
  list(REMOVE_DUPLICATES lists)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder} ${ARGN})
  endforeach()
endfunction()

function(varve_warnings target)
  # Designated initializers leave out fields on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  if(VARVE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Replaces the sources in `variable` by files that each include `count` of them, which compile about
# three times as fast. Unlike CMake's own unity files they hold no absolute path, so that checkouts
# share ccache's results.
function(varve_join variable count)
  set(joined)
  while(${variable})
    set(text)
    foreach(place RANGE 1 ${count})
      list(POP_FRONT ${variable} source)
      if(source)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(APPEND text "#include \"${source}\"\n")
      endif()
    endforeach()
    list(LENGTH joined number)
    file(CONFIGURE OUTPUT Unity/${number}.cc CONTENT "${text}")
    list(APPEND joined ${CMAKE_CURRENT_BINARY_DIR}/Unity/${number}.cc)
  endwhile()
  # g++ takes an included file for a header, which should not use an unnamed namespace's types.
  set_source_files_properties(${joined} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR} COMPILE_OPTIONS -Wno-subobject-linkage)
  set(${variable} ${joined} PARENT_SCOPE)
endfunction()

# The library `varve_<name>`, from this folder's sources. JOINED suits a large folder whose files
# share heavy headers. Other arguments are what it links.
function(varve_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg JOINED "" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  if(arg_JOINED)
    varve_join(sources 8)
  endif()
  add_library(varve_${name} STATIC ${sources})
  target_include_directories(varve_${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(varve_${name} PUBLIC ${arg_UNPARSED_ARGUMENTS})
  varve_warnings(varve_${name})
endfunction()

# The program `tests/<name>_test`, from this folder's sources but for those after WITHOUT. Other
# arguments are what it links.
function(varve_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" WITHOUT)
  find_package(GTest CONFIG REQUIRED)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(REMOVE_ITEM sources ${arg_WITHOUT})
  varve_join(sources 12)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # The flags must match the precompiled header's, and some libraries add -pthread.
  target_compile_options(${name}_test PRIVATE -O0 -fpch-preprocess -pthread)
  target_link_libraries(${name}_test PRIVATE ${arg_UNPARSED_ARGUMENTS} GTest::gtest_main)
  target_precompile_headers(${name}_test REUSE_FROM test_pch)
  varve_warnings(${name}_test)
  add_dependencies(tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
