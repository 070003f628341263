// A TIFF file, with its ImageJ, OME or tifffile description.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  put("a.tif", input);
  use_arrays({"a.tif"});
}
