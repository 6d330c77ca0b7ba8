cmake_minimum_required(VERSION 3.25)
project(Lakes LANGUAGES CXX)

set(VARVE_GIT_URL "" CACHE STRING "Build Varve from this repository, instead of finding it")
set(VARVE_GIT_TAG main CACHE STRING "The branch, tag or commit there")

if(VARVE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Varve GIT_REPOSITORY ${VARVE_GIT_URL} GIT_TAG ${VARVE_GIT_TAG})
  FetchContent_MakeAvailable(Varve)
elseif(NOT TARGET Varve::varve)
  find_package(Varve 0.1 REQUIRED)
endif()

add_executable(lakes lakes.cc)
target_link_libraries(lakes PRIVATE Varve::varve)
