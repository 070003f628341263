# Replaces CMake's module, which would ask the Windows Python about itself and so need Wine. The
# headers and the import library are those that scripts/windows-setup.sh installs. The interpreter is
# this machine's, and only locates nanobind.

set(windows_python $ENV{HEADRACE_ENV}/windows/python)
set(Python_EXECUTABLE $ENV{HEADRACE_ENV}/bin/python)
set(Python_INCLUDE_DIRS ${windows_python}/include)
set(Python_INTERPRETER_ID Python)
set(Python_SOSABI "")
set(Python_VERSION 3.12)
set(Python_FOUND TRUE)

foreach(name Module SABIModule)
  add_library(Python::${name} INTERFACE IMPORTED)
  target_link_libraries(Python::${name} INTERFACE ${windows_python}/libs/python3.lib)
  # pyconfig.h defines it only for MSVC.
  target_compile_definitions(Python::${name} INTERFACE MS_WIN64)
endforeach()
