cmake_minimum_required(VERSION 3.25)
project(Lakes LANGUAGES CXX)

if(NOT TARGET varve::varve)
  add_subdirectory(../.. varve EXCLUDE_FROM_ALL)
endif()

add_executable(lakes lakes.cc)
target_link_libraries(lakes PRIVATE varve::varve)
