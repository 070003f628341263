# Which sources a build has. A feature that is turned off gives way to a file in src/stubs/,
# which says so to whoever asks for it.

option(HEADRACE_HDF5 "Read HDF5 and NetCDF-4, which needs libhdf5" ON)
option(HEADRACE_LIBTIFF
  "Read TIFFs with JPEG, JPEG 2000, CCITT, WebP or LERC, which needs libtiff and OpenJPEG" ON)
option(HEADRACE_NETWORK "Reach HTTP, S3 and GCS, which needs libcurl and, except on Windows, OpenSSL" ON)

# feature(NAME MODULE SOURCES): its pkg-config module, and a regular expression for its sources.
macro(feature name module its_sources)
  string(TOUPPER HEADRACE_${name} switch)
  if(${switch})
    set(${name}_module ${module})
  else()
    list(FILTER sources EXCLUDE REGEX ${its_sources})
    list(APPEND sources src/stubs/${name}.cc)
  endif()
endmacro()

feature(hdf5 hdf5 "^src/(format|codec)/hdf5/")
feature(libtiff libtiff-4 "^src/codec/tiff/(libtiff_codec|jpeg2000)")
feature(network libcurl>=7.87 "^src/store/(auth|gcs|http|net|remote|s3)/")
if(NOT HEADRACE_NETWORK)
  list(APPEND sources src/store/net/url.cc)
endif()
if(HEADRACE_HDF5 AND NOT HEADRACE_NETWORK)
  list(APPEND sources src/store/net/fork_safety.cc)
endif()

if(WIN32)
  list(FILTER sources EXCLUDE REGEX "^src/(base/os/posix|store/net/openssl)/")
else()
  list(FILTER sources EXCLUDE REGEX "^src/(base/os|store/net)/windows/")
endif()
