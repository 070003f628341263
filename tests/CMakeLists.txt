# One executable for each folder, which mirrors a layer of src/. support/ holds what they share.

find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC headrace headrace_internal GTest::gmock_main)
target_precompile_headers(test_support PRIVATE <precompiled.h>)
# Optimising further would cost more build time than it saves; the heavy loops are in support/.
set(not_msvc $<NOT:$<CXX_COMPILER_ID:MSVC>>)
target_compile_options(test_support PRIVATE $<${not_msvc}:-O1>)

# process/ is about all calls together, so it needs a process of its own.
set(folders ${layers} c process)
if(WIN32)
  list(APPEND folders windows)
endif()

foreach(layer IN LISTS folders)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS ${layer}/*.cc)
  if(layer STREQUAL "store" AND NOT HEADRACE_NETWORK)
    list(FILTER test_sources EXCLUDE REGEX "/((bucket|location|signing|throttle|transport|url_rules)_test|test_server)\\.cc$")
    list(APPEND test_sources stubs/test_server.cc)
  endif()
  if(MINGW)
    # Its std::filesystem cannot make links.
    list(FILTER test_sources EXCLUDE REGEX "/links_test\\.cc$")
  endif()
  if(test_sources)
    add_executable(${layer}_test ${test_sources})
    target_link_libraries(${layer}_test PRIVATE test_support)
    target_compile_options(${layer}_test PRIVATE $<${not_msvc}:-O0>)
    if(layer STREQUAL "base")
      target_precompile_headers(base_test PRIVATE
        <precompiled.h> <gmock/gmock.h>)
    else()
      target_precompile_headers(${layer}_test REUSE_FROM base_test)
    endif()
    if(NOT layer STREQUAL "copy")
      add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
    endif()
  endif()
endforeach()

target_link_libraries(c_test PRIVATE headrace_c_objects)

# These take long, so they start early, and in halves.
foreach(half 0 1)
  add_test(NAME copy_${half} COMMAND copy_test --gtest_brief=1)
  set_tests_properties(copy_${half} PROPERTIES COST 100
    ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${half}")
endforeach()

# The store tests whose names start with "Remote" need servers, which a script provides.
set_tests_properties(store PROPERTIES ENVIRONMENT "GTEST_FILTER=-Remote*")
if(HEADRACE_NETWORK)
  find_program(PYTHON3 NAMES python3 python REQUIRED)
  add_test(NAME store_remote COMMAND ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/store/with_servers.py
    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:store_test> --gtest_brief=1 --gtest_filter=Remote*)
  # It takes long, so it starts first, and the short tests run beside it.
  set_tests_properties(store_remote PROPERTIES COST 200)
endif()

# A sanitizer must be loaded first, so it does not go with a preloaded library.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT HEADRACE_SANITIZE)
  add_library(simulated_file_system MODULE preload/file_system.cc)
  target_link_libraries(simulated_file_system PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(simulated_file_system PROPERTIES CXX_VISIBILITY_PRESET default)
  foreach(locks no-locks denied-locks local-locks)
    add_test(NAME store_${locks} COMMAND store_test --gtest_brief=1 --gtest_filter=Local/*/file)
    set_tests_properties(store_${locks} PROPERTIES ENVIRONMENT
      "LD_PRELOAD=$<TARGET_FILE:simulated_file_system>;SIMULATED_FILE_SYSTEM=${locks}")
  endforeach()
endif()

# Only for the linter. The benchmarks compile bare.cc themselves.
file(GLOB stubs_sources CONFIGURE_DEPENDS stubs/*.cc ${PROJECT_SOURCE_DIR}/src/stubs/*.cc)
add_library(stubs OBJECT EXCLUDE_FROM_ALL ${stubs_sources} ${PROJECT_SOURCE_DIR}/bench/bare.cc)
target_link_libraries(stubs PRIVATE test_support)
