# A project of its own that uses the installed package. install-check.sh gives it main.cc.

cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(headrace 0.1 REQUIRED)
add_executable(example main.cc)
target_link_libraries(example PRIVATE headrace::headrace)
