// Zarr metadata of either version, then its first object: a chunk in any codec, or a shard.
#include "harness.h"

void headrace::fuzz::run(std::string_view input) {
  const std::string_view metadata = take_part(input);
  const bool zarr3 = metadata.find("node_type") != std::string_view::npos;
  put(zarr3 ? "a/zarr.json" : "a/.zarray", metadata);
  if (!zarr3) put("a/.zattrs", take_part(input));
  put(zarr3 ? "a/c/0/0" : "a/0.0", input);
  use_arrays({"a"});
}
