# One libFuzzer executable for each source but the harness. They need clang; `make fuzz` runs them.

set(CMAKE_UNITY_BUILD OFF)
add_library(fuzz_harness OBJECT harness.cc)
target_link_libraries(fuzz_harness PUBLIC headrace headrace_internal)

file(GLOB targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM targets harness.cc)
list(TRANSFORM targets REPLACE "\\.cc$" "")
foreach(name IN LISTS targets)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

if(NOT HEADRACE_FUZZ)
  # Then they are here only for the linter.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()
