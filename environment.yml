# Everything needed to build, test and benchmark headrace. `make setup` installs it into .env/.
name: headrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx 14.*
  - cmake >=3.25
  - ninja
  - make
  - ccache
  - pkg-config
  - python 3.12.*
  - pip
  - nanobind >=2.4,<3
  - scikit-build-core >=1.1
  # Libraries
  - blosc
  - zstd
  - lz4-c
  - libdeflate
  - isa-l
  - zlib
  - bzip2
  - liblzma-devel
  - hdf5
  - libtiff
  - openjpeg
  - libpng
  - libhwy
  - nlohmann_json
  - cli11
  - fmt
  - libcurl
  - openssl
  - pugixml
  - numpy
  # Tests and linters; their Python side is in requirements-dev.txt
  - gtest
  - gmock
  - minio-server
  - pytorch-cpu
  - nomkl  # A tenth of the size.
  - clang-format 22.*
  - clang-tools 22.*  # From 22 on, clang-tidy skips system headers and is three times as fast.
  - clang-22  # The built-in headers that clang-tidy needs, and the fuzzers' compiler.
  - compiler-rt22
