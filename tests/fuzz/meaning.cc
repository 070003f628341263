// The attributes of a group, then those of its array "0": OME-Zarr, CF and the other conventions.
#include "harness.h"
#include "headrace/headrace.h"

void headrace::fuzz::run(std::string_view input) {
  put("a/.zgroup", R"({"zarr_format": 2})");
  put("a/.zattrs", take_part(input));
  put("a/0/.zarray", R"({"zarr_format": 2, "shape": [2, 6, 8], "chunks": [2, 6, 8], "dtype": "<i2",
      "compressor": null, "filters": null, "fill_value": 0, "order": "C"})");
  put("a/0/.zattrs", input);
  const RunOptions limits = {{.memory = 16 << 20, .threads = 1, .sync = false}};
  const std::string root = kRoot;
  const auto convert = [&](const char* path, const CopyOptions& options) {
    attempt([&] {
      const auto to_source = [](const auto& node) { return CopySource(node); };
      copy(std::visit(to_source, open_any(root + path)), root + "b", options, limits);
      verify(root + path, root + "b", {}, limits);
    });
  };
  convert("a", {.overwrite = true, .pyramid = Pyramid{2}, .ome_version = "0.6"});
  convert("a", {.layout = {.format = "zarr2"}, .overwrite = true});
  convert("a/0", {.overwrite = true, .pyramid = Pyramid{2}});
  convert("a/0", {.layout = {.format = "n5"}, .select = {1, Slice{.step = 2}}, .overwrite = true});
  attempt([&] { pyramid(root + "a", 2, limits); });
}
