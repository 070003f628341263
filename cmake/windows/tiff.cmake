# libtiff with the codecs that headrace leaves to it, and OpenJPEG.

set(ENABLE_SHARED OFF)
set(WITH_TURBOJPEG OFF)
set(CMAKE_INSTALL_DOCDIR doc)  # Its install rules need one, although they are not run.
add_subdirectory(${SOURCES}/libjpeg-turbo jpeg EXCLUDE_FROM_ALL)
target_include_directories(jpeg-static
  INTERFACE "$<BUILD_INTERFACE:${SOURCES}/libjpeg-turbo;${PROJECT_BINARY_DIR}/jpeg>")
install(FILES $<TARGET_FILE:jpeg-static> TYPE LIB)

# libtiff refers to the encoder too.
library(webp libwebp FILES src/dec/*.c src/dsp/*.c src/enc/*.c src/utils/*.c sharpyuv/*.c
  EXCEPT "_(mips.*|msa|neon)\\.c$" INCLUDE src/)
library(lerc lerc/src/LercLib FILES *.cpp Lerc1Decode/*.cpp INCLUDE include/ DEFINE LERC_STATIC)

set(facts HAVE_ASSERT_H HAVE_FCNTL_H HAVE_IEEEFP HAVE_IO_H HAVE_SYS_TYPES_H USE_WIN32_FILEIO
  HOST_BIG_ENDIAN=0 SIZEOF_SIZE_T=8 TIFF_SSIZE_T=int64_t STRIP_SIZE_DEFAULT=8192
  TIFF_MAX_DIR_COUNT=1048576 STRIPCHOP_DEFAULT DEFAULT_EXTRASAMPLE_AS_ALPHA
  CHECK_JPEG_YCBCR_SUBSAMPLING)
foreach(bits 8 16 32 64)
  list(APPEND facts TIFF_INT${bits}_T=int${bits}_t TIFF_UINT${bits}_T=uint${bits}_t)
endforeach()
# LERC may be followed by deflate or zstd.
foreach(codec CCITT JPEG LERC WEBP ZIP ZSTD)
  list(APPEND facts ${codec}_SUPPORT)
endforeach()
foreach(header tif_config.h tiffconf.h tiffvers.h)
  configure(tiff/libtiff/${header}.cmake.in ${header} ${facts})
endforeach()
library(tiff tiff/libtiff FILES tif_*.c EXCEPT tif_unix HEADERS tiff.h tiffio.h DEFINE LERC_STATIC)
target_link_libraries(tiff PRIVATE jpeg-static lerc webp zstd)
install(FILES ${generated}/tiffconf.h ${generated}/tiffvers.h TYPE INCLUDE)

foreach(header opj_config.h opj_config_private.h)
  configure(openjpeg2/src/lib/openjp2/${header}.cmake.in ${header}
    OPENJPEG_VERSION_MAJOR=2 OPENJPEG_VERSION_MINOR=5 OPENJPEG_VERSION_BUILD=0
    OPJ_HAVE_MALLOC_H OPJ_HAVE__ALIGNED_MALLOC)
endforeach()
library(openjp2 openjpeg2/src/lib/openjp2 FILES *.c EXCEPT "/(bench|test)_|_generate_|_manager"
  HEADERS openjpeg.h DEFINE OPJ_STATIC)
install(FILES ${generated}/opj_config.h TYPE INCLUDE)
