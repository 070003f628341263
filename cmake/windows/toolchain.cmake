# Cross-compiles for 64-bit Windows with MinGW-w64. Its POSIX flavour is the one with std::thread.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

# Windows aligns the stack to 16 bytes, and GCC spills AVX registers as if it were 32.
set(CMAKE_C_FLAGS_INIT -Wa,-muse-unaligned-vector-move)
# Each further target of Highway costs a compilation of the kernels. AVX2 and SSE4 remain.
set(CMAKE_CXX_FLAGS_INIT
  "${CMAKE_C_FLAGS_INIT} -Wa,-mbig-obj \"-DHWY_DISABLED_TARGETS=(HWY_SSSE3|(HWY_AVX2-1))\"")
# No program or library of ours needs a DLL of MinGW's.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static -Wl,--gc-sections")
endforeach()

list(PREPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})  # For FindPython.cmake.
# Nothing that was built for this machine may be found.
set(CMAKE_FIND_ROOT_PATH $ENV{HEADRACE_ENV}/windows/prefix)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
