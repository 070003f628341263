// A classic NetCDF file. Anything else would go to libhdf5, which is not ours.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  if (!input.starts_with("CDF") || input.find("\x89HDF") != std::string_view::npos) return;
  put("a.nc", input);
  use_arrays({"a.nc/v"});
}
