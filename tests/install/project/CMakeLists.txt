# A project of its own that uses the installed package. install-check.sh gives it main.cc or main.c.

cmake_minimum_required(VERSION 3.25)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
  project(example LANGUAGES C)
  find_package(headrace 0.1 REQUIRED COMPONENTS c)
  add_executable(example main.c)
  target_link_libraries(example PRIVATE headrace::headrace_c)
else()
  project(example LANGUAGES CXX)
  find_package(headrace 0.1 REQUIRED)
  add_executable(example main.cc)
  target_link_libraries(example PRIVATE headrace::headrace)
endif()
