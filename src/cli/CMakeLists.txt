# The `headrace` executable.

file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
add_executable(headrace_cli ${cli_sources})
target_link_libraries(headrace_cli PRIVATE headrace headrace_internal CLI11::CLI11)
set_target_properties(headrace_cli PROPERTIES
  OUTPUT_NAME headrace
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  # Once installed, it still finds libraries that lie outside the system's folders, as conda's do.
  INSTALL_RPATH_USE_LINK_PATH ON)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Each library that is loaded costs start-up time, and memory that counts against --memory.
  target_link_options(headrace_cli PRIVATE LINKER:--as-needed LINKER:--gc-sections)
endif()
if(NOT MSVC)
  # CLI11 is large and runs once, so it is built for size.
  set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -Os)
endif()

if(SKBUILD)
  install(TARGETS headrace_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS headrace_cli RUNTIME DESTINATION bin)
endif()
