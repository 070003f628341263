cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  include(python/PipBuild.cmake)
endif()
project(headrace VERSION 0.2.0 LANGUAGES CXX)

option(HEADRACE_PYTHON "Build the Python package" OFF)
option(HEADRACE_TESTS "Build the C++ tests" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
option(HEADRACE_FUZZ "Build the fuzz targets, which needs clang" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# In order: a layer includes only from those before it.
set(layers base runtime kernel codec store format plan engine cache meaning view node dataset
  copy stream loader tools)
list(TRANSFORM layers REPLACE "(.+)" "src/\\1/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${patterns})

include(cmake/Flags.cmake)
include(cmake/Features.cmake)
include(cmake/Missing.cmake)
find_needed(nlohmann_json 3.11)
find_needed(CLI11 2.1)
if(HEADRACE_PYTHON)
  find_needed(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
endif()
include(cmake/Dependencies.cmake)

# Linking this gives the libraries and the private headers.
add_library(headrace_internal INTERFACE)
target_include_directories(headrace_internal INTERFACE src cmake)
target_link_libraries(headrace_internal INTERFACE headrace::libraries nlohmann_json::nlohmann_json)

# Code that works with metadata is never hot, and JSON's templates take long to optimise. Under a
# sanitizer, only the layers that touch each value are worth that time.
set(cold_layers "meaning|view|dataset|copy")
if(HEADRACE_SANITIZE AND NOT HEADRACE_FUZZ)
  string(APPEND cold_layers "|store|format|cache|node|stream|loader|tools")
endif()
set(cold_sources)
foreach(source IN LISTS sources)
  file(STRINGS ${source} uses_json REGEX "#include .(nlohmann/json.hpp|store/auth/provider.h)")
  if(uses_json OR source MATCHES "^src/(${cold_layers})/")
    list(APPEND cold_sources ${source})
  endif()
endforeach()
list(REMOVE_ITEM sources ${cold_sources})

# With CMAKE_UNITY_BUILD, the files of a folder are compiled in groups. That halves a clean build,
# and a group is small enough that a change to one file still rebuilds in seconds.
function(group_by_folder prefix)
  set(group_size 10)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    # Highway includes a kernel once for each instruction set, so those stay apart.
    if(folder STREQUAL src/kernel)
      continue()
    endif()
    string(MAKE_C_IDENTIFIER ${prefix}${folder} name)
    list(LENGTH files_in_${name} position)
    list(APPEND files_in_${name} ${source})
    math(EXPR group "${position} / ${group_size}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name}_${group})
  endforeach()
endfunction()
group_by_folder("" ${sources})
group_by_folder(cold_ ${cold_sources})

add_library(headrace_cold OBJECT ${cold_sources})
target_include_directories(headrace_cold PRIVATE include)
target_link_libraries(headrace_cold PRIVATE headrace_internal)
if(HEADRACE_SANITIZE AND NOT HEADRACE_FUZZ)
  target_compile_options(headrace_cold PRIVATE -O0)
elseif(NOT MSVC)
  target_compile_options(headrace_cold PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
target_precompile_headers(headrace_cold PRIVATE <precompiled.h> <nlohmann/json.hpp>)

add_library(headrace STATIC ${sources} $<TARGET_OBJECTS:headrace_cold>)
add_library(headrace::headrace ALIAS headrace)
target_compile_features(headrace PUBLIC cxx_std_20)
target_include_directories(headrace
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(headrace
  PRIVATE $<BUILD_INTERFACE:headrace_internal> $<INSTALL_INTERFACE:headrace::libraries>)
target_precompile_headers(headrace PRIVATE <precompiled.h>)
set_target_properties(headrace headrace_cold PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(src/base/text.cc
  PROPERTIES COMPILE_DEFINITIONS HEADRACE_VERSION="${PROJECT_VERSION}")
# OpenJPEG's headers have a folder of their own, which only this file needs.
set_source_files_properties(src/codec/tiff/jpeg2000.cc PROPERTIES INCLUDE_DIRECTORIES
  $<TARGET_PROPERTY:headrace::openjpeg,INTERFACE_INCLUDE_DIRECTORIES>)

if(NOT SKBUILD)
  include(cmake/Install.cmake)
  add_subdirectory(src/c)
endif()

add_subdirectory(src/cli)
if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if((HEADRACE_TESTS OR HEADRACE_FUZZ) AND NOT WIN32)
  add_subdirectory(tests/fuzz)
endif()
