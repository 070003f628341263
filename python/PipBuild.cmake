# Read before project() when pip builds the package. Where the interpreter belongs to a conda
# environment, its compiler and libraries are used even if it has not been activated.

execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix)"
  OUTPUT_VARIABLE python_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
file(TO_CMAKE_PATH "${python_prefix}" python_prefix)

if(IS_DIRECTORY "${python_prefix}/conda-meta" AND EXISTS "${python_prefix}/include/blosc.h")
  list(APPEND CMAKE_PREFIX_PATH "${python_prefix}")
  list(APPEND CMAKE_INSTALL_RPATH "${python_prefix}/lib")
  # For pkg-config, and for the assembler and the linker that the compiler runs.
  set(ENV{PATH} "${python_prefix}/bin:$ENV{PATH}")
  if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND EXISTS "${python_prefix}/bin/c++")
    set(CMAKE_CXX_COMPILER "${python_prefix}/bin/c++")
  endif()
elseif(IS_DIRECTORY "${python_prefix}/conda-meta" AND EXISTS "${python_prefix}/Library/include/blosc.h")
  # On Windows, where the compiler is Visual Studio's.
  list(APPEND CMAKE_PREFIX_PATH "${python_prefix}/Library")
endif()

# Libraries outside the system's folders are found at run time where they were at build time.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
