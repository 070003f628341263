# The C interface. The C++ tests link its objects, which spares a sanitized build the shared library.

file(GLOB c_sources CONFIGURE_DEPENDS *.cc)
add_library(headrace_c_objects OBJECT ${c_sources})
target_link_libraries(headrace_c_objects PRIVATE headrace headrace_internal)
target_compile_definitions(headrace_c_objects PRIVATE HR_BUILDING_LIBRARY)
# It only converts arguments, and JSON's templates take long to optimise.
if(HEADRACE_SANITIZE)
  target_compile_options(headrace_c_objects PRIVATE -O0)
elseif(NOT MSVC)
  target_compile_options(headrace_c_objects PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

add_library(headrace_c SHARED $<TARGET_OBJECTS:headrace_c_objects>)
add_library(headrace::headrace_c ALIAS headrace_c)
target_link_libraries(headrace_c PRIVATE $<BUILD_INTERFACE:headrace>)
target_include_directories(headrace_c
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(headrace_c PROPERTIES
  # It changes only if a program that was linked with an earlier release would stop working.
  SOVERSION 1
  VERSION 1.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(headrace_c PROPERTIES LINK_DEPENDS ${exports})
  # The pools' threads outlive the calls that start them, so dlclose() must not unload their code.
  target_link_options(headrace_c PRIVATE
    LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--as-needed LINKER:--gc-sections)
elseif(MINGW)
  # headrace_c.dll, which needs none of MinGW's own DLLs. MSVC makes its import library from the .def.
  set_target_properties(headrace_c PROPERTIES PREFIX "")
  target_link_options(headrace_c PRIVATE
    -static LINKER:--gc-sections LINKER:--output-def,${PROJECT_BINARY_DIR}/headrace_c.def)
endif()

install(TARGETS headrace_c EXPORT headraceCTargets)
install(EXPORT headraceCTargets NAMESPACE headrace:: DESTINATION ${package_folder})
