# The extension module. A plain build leaves an importable package in <build>/python/headrace.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.4 CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.cc)
# STABLE_ABI takes effect only where Python::SABIModule exists: in `make wheel` and `make windows`.
nanobind_add_module(headrace_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS ${native_sources})
target_link_libraries(headrace_python PRIVATE headrace::headrace)

set(package ${CMAKE_CURRENT_BINARY_DIR}/headrace)
set_target_properties(headrace_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS headrace_python LIBRARY DESTINATION headrace)
else()
  # Links, so that an edit to the Python source needs no build.
  file(MAKE_DIRECTORY ${package})
  file(GLOB python_sources CONFIGURE_DEPENDS headrace/*.py headrace/py.typed headrace/_native)
  foreach(source IN LISTS python_sources)
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
  # What pip would install, so that xarray finds the backend and zarr-python the pipeline.
  set(record ${package}-${PROJECT_VERSION}.dist-info)
  file(WRITE ${record}/METADATA "Metadata-Version: 2.1\nName: headrace\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${record}/entry_points.txt "[xarray.backends]\nheadrace = headrace._xarray:Backend\n"
    "[zarr.codec_pipeline]\nheadrace = headrace.zarr:Pipeline\n")
endif()
