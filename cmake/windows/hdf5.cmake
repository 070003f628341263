# libhdf5, with libaec for its szip filter.

configure(libaec/cmake/config.h.in aec/config.h HAVE_DECL___BUILTIN_CLZLL HAVE_SNPRINTF)
configure(libaec/include/libaec.h.in aec/libaec.h
  PROJECT_VERSION_MAJOR=1 PROJECT_VERSION_MINOR=1 PROJECT_VERSION_PATCH=0)
library(aec libaec FILES src/decode.c src/encode*.c src/sz_compat.c src/vector.c INCLUDE include/)
target_include_directories(aec PUBLIC ${generated}/aec)

# What HDF5's own build would find out, partly by running programs.
set(facts HAVE_WINDOWS HAVE_MINGW HAVE_WIN32_API HAVE_WINDOW_PATH HAVE_ATTRIBUTE HAVE_DIRENT_H
  HAVE_GETTIMEOFDAY HAVE_STRDUP HAVE_SYS_STAT_H HAVE_SYS_TIME_H HAVE_SYS_TYPES_H HAVE_TIMEZONE
  HAVE_TMPFILE HAVE_UNISTD_H DEV_T_IS_SCALAR LDOUBLE_TO_LLONG_ACCURATE LLONG_TO_LDOUBLE_CORRECT
  HAVE_FILTER_DEFLATE HAVE_ZLIB_H HAVE_FILTER_SZIP HAVE_SZLIB_H
  USE_114_API_DEFAULT WANT_DATA_ACCURACY WANT_DCONV_EXCEPTION
  [[DEFAULT_PLUGINDIR=%ALLUSERSPROFILE%\\hdf5\\lib\\plugin]])
foreach(size BOOL=1 CHAR=1 SHORT=2 INT=4 UNSIGNED=4 LONG=4 LONG_LONG=8 FLOAT=4 DOUBLE=8
    LONG_DOUBLE=16 _FLOAT16=0 OFF_T=8 PTRDIFF_T=8 SIZE_T=8 SSIZE_T=8 TIME_T=8)
  list(APPEND facts SIZEOF_${size})
endforeach()
foreach(kind INT UINT INT_FAST UINT_FAST INT_LEAST UINT_LEAST)
  list(APPEND facts SIZEOF_${kind}8_T=1 SIZEOF_${kind}16_T=2 SIZEOF_${kind}32_T=4 SIZEOF_${kind}64_T=8)
endforeach()
list(APPEND facts FC_FUNC=H5_FC_FUNC FC_FUNC_=H5_FC_FUNC_)  # For Fortran, but they must have names.
list(TRANSFORM facts PREPEND H5_)
configure(hdf5/config/cmake/H5pubconf.h.in H5pubconf.h ${facts})
configure(hdf5/src/H5build_settings.off.c.in H5build_settings.c)

library(hdf5 hdf5/src FILES H5*.c HEADERS hdf5.h H5*.h H5FDsubfiling/H5FD*.h INCLUDE H5FDsubfiling/
  DEFINE _FILE_OFFSET_BITS=64 __USE_MINGW_ANSI_STDIO=1)
target_sources(hdf5 PRIVATE ${generated}/H5build_settings.c)
target_link_libraries(hdf5 PRIVATE aec)
# headrace decodes the chunks itself, so this reads little but metadata.
target_compile_options(hdf5 PRIVATE -O1)
target_precompile_headers(hdf5 PRIVATE <H5private.h>)
# These two may see only the public headers.
set_source_files_properties(${SOURCES}/hdf5/src/H5FDmulti.c ${SOURCES}/hdf5/src/H5FDstdio.c
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
install(FILES ${generated}/H5pubconf.h TYPE INCLUDE)
