# The static libraries of the Windows cross-build, from Debian's source packages in SOURCES.
# scripts/windows-setup.sh builds and installs them. Most are listed here rather than built by their
# own files, which would probe the compiler for minutes and build programs that nobody needs.

cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_ASM_NASM_OBJECT_FORMAT win64)
project(headrace_libraries LANGUAGES C CXX ASM_NASM)

set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG -w")
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
set(CMAKE_ASM_NASM_FLAGS_RELEASE -w-all)
set(CMAKE_CXX_STANDARD 20)
set(BUILD_SHARED_LIBS OFF)
set(generated ${PROJECT_BINARY_DIR}/generated)
include_directories(${generated})

# library(NAME FOLDER FILES pattern... [EXCEPT regex] [HEADERS pattern...] [INCLUDE folder...] [DEFINE name...])
function(library name folder)
  cmake_parse_arguments(its "" EXCEPT "FILES;HEADERS;INCLUDE;DEFINE" ${ARGN})
  foreach(kind FILES HEADERS INCLUDE)
    list(TRANSFORM its_${kind} PREPEND ${SOURCES}/${folder}/)
  endforeach()
  file(GLOB files RELATIVE ${SOURCES} ${its_FILES})
  if(its_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${its_EXCEPT})
  endif()
  list(TRANSFORM files PREPEND ${SOURCES}/)
  add_library(${name} STATIC ${files})
  target_include_directories(${name} PUBLIC ${SOURCES}/${folder}/ ${its_INCLUDE})
  target_compile_definitions(${name} PRIVATE ${its_DEFINE})
  install(TARGETS ${name})
  if(its_HEADERS)
    file(GLOB headers ${its_HEADERS})
    install(FILES ${headers} TYPE INCLUDE)
  endif()
endfunction()

# configure(TEMPLATE OUTPUT NAME[=VALUE]...) fills in a library's template. A bare NAME is 1.
function(configure template output)
  foreach(fact IN LISTS ARGN)
    if(fact MATCHES "^([^=]+)=(.*)$")
      set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
    else()
      set(${fact} 1)
    endif()
  endforeach()
  configure_file(${SOURCES}/${template} ${generated}/${output})
endfunction()

# patch(FILE REGEX REPLACEMENT) changes a source file in place.
function(patch file regex replacement)
  file(READ ${SOURCES}/${file} text)
  string(REGEX REPLACE "${regex}" "${replacement}" patched "${text}")
  if(NOT patched STREQUAL text)
    file(WRITE ${SOURCES}/${file} "${patched}")
  endif()
endfunction()

# Debian has this one built.
set(mingw /usr/x86_64-w64-mingw32)
install(FILES ${mingw}/lib/libz.a TYPE LIB)
install(FILES ${mingw}/include/zlib.h ${mingw}/include/zconf.h TYPE INCLUDE)

library(bz2 bzip2 FILES blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c randtable.c
  HEADERS bzlib.h)
library(deflate libdeflate FILES lib/*.c lib/x86/*.c HEADERS libdeflate.h)
library(lz4 lz4/lib FILES lz4.c lz4hc.c lz4frame.c xxhash.c HEADERS lz4*.h DEFINE XXH_NAMESPACE=LZ4_)
library(zstd libzstd/lib FILES common/*.c compress/*.c decompress/*.c HEADERS *.h DEFINE ZSTD_DISABLE_ASM)
library(pugixml pugixml/src FILES pugixml.cpp HEADERS *.hpp)

library(hwy highway FILES hwy/aligned_allocator.cc hwy/per_target.cc hwy/print.cc hwy/targets.cc)
install(DIRECTORY ${SOURCES}/highway/hwy TYPE INCLUDE FILES_MATCHING PATTERN *.h)

# On Windows a function must preserve xmm6 to xmm15. Two of ISA-L 2.30's save those 16-byte registers
# 8 bytes apart, and so corrupt their callers' values. Their stack frames have room for 16.
foreach(name encode_df_04 encode_df_06)
  patch(libisal/igzip/${name}.asm "(xmm_save_mem_offset \\+ [0-9])\\*8\\]" "\\1*16]")
endforeach()

# Some of the assembly files are only included by others.
library(isal libisal FILES crc/*.c crc/*.asm igzip/*.c igzip/*.asm
  EXCEPT "(_test|_perf|_example|_aliases|_base_alias|proc_heap_base|/generate_.*)\\.c$|/(bitbuf2|data_struct2|heap_macros|huffman|igzip_compare_types|igzip_decode_block_stateless|igzip_update_histogram|inflate_data_structs|lz0a_const|options|stdmac)\\.asm$"
  INCLUDE include/ crc/ igzip/ DEFINE HAVE_AS_KNOWS_AVX512 AS_FEATURE_LEVEL=10)
install(DIRECTORY ${SOURCES}/libisal/include/ DESTINATION include/isa-l FILES_MATCHING PATTERN *.h)

configure_file(${SOURCES}/libpng1.6/scripts/pnglibconf.h.prebuilt ${generated}/pnglibconf.h COPYONLY)
library(png libpng1.6 FILES png*.c EXCEPT pngtest HEADERS png.h pngconf.h)
install(FILES ${generated}/pnglibconf.h TYPE INCLUDE)

configure(snappy/snappy-stubs-public.h.in snappy-stubs-public.h HAVE_SYS_UIO_H_01=0)
library(snappy snappy FILES snappy.cc snappy-c.cc snappy-sinksource.cc snappy-stubs-internal.cc)

library(blosc c-blosc/blosc FILES *.c HEADERS blosc.h blosc-export.h
  DEFINE HAVE_LZ4 HAVE_SNAPPY HAVE_ZLIB HAVE_ZSTD SHUFFLE_SSE2_ENABLED SHUFFLE_AVX2_ENABLED)
target_link_libraries(blosc PRIVATE lz4 snappy zstd)
# It has its own of these on Windows, which would clash with those behind std::thread.
foreach(name create cond_broadcast cond_destroy cond_init cond_signal cond_wait)
  target_compile_definitions(blosc PRIVATE pthread_${name}=blosc_pthread_${name})
endforeach()
file(GLOB avx2_files ${SOURCES}/c-blosc/blosc/*-avx2.c)
set_source_files_properties(${avx2_files} PROPERTIES COMPILE_OPTIONS -mavx2)
set_source_files_properties(${SOURCES}/c-blosc/blosc/shuffle.c PROPERTIES COMPILE_OPTIONS -mxsave)

add_subdirectory(${SOURCES}/xz-utils xz EXCLUDE_FROM_ALL)
add_custom_target(lzma ALL DEPENDS liblzma)
install(FILES $<TARGET_FILE:liblzma> TYPE LIB RENAME liblzma.a)
install(DIRECTORY ${SOURCES}/xz-utils/src/liblzma/api/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)

include(curl.cmake)
include(hdf5.cmake)
include(tiff.cmake)

# Its own files install it only when it is the main project.
add_library(CLI11 INTERFACE)
install(DIRECTORY ${SOURCES}/cli11/include/CLI TYPE INCLUDE)
install(TARGETS CLI11 EXPORT CLI11Config INCLUDES DESTINATION include)
install(EXPORT CLI11Config NAMESPACE CLI11:: DESTINATION share/cmake/CLI11)
file(STRINGS ${SOURCES}/cli11/include/CLI/Version.hpp cli11_line REGEX "CLI11_VERSION \"")
string(REGEX MATCH "[0-9]+\\.[0-9.]+" cli11_version "${cli11_line}")
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${generated}/CLI11ConfigVersion.cmake
  VERSION ${cli11_version} COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${generated}/CLI11ConfigVersion.cmake DESTINATION share/cmake/CLI11)

# These install the files by which find_package() knows them.
set(FMT_INSTALL ON)
set(JSON_Install ON)
foreach(package fmtlib googletest nlohmann-json3)
  add_subdirectory(${SOURCES}/${package} ${package})
endforeach()
foreach(target gtest gmock)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
