// What a file says about the values of a series, whichever convention says it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/metadata.h"
#include "format/tiff/file.h"

namespace headrace::tiff {

struct Series;

struct Quantity {
  double value = 0;
  std::string unit = {};  // As the file spells it.
  friend bool operator==(const Quantity&, const Quantity&) = default;
};

struct ChannelStyle {
  std::string name = {};
  std::string color = {};                            // As RRGGBB.
  std::optional<std::array<double, 2>> window = {};  // Shown as black, and at full brightness.
};

// How stored values map to physical ones: value * scale + offset, in `units`.
struct Calibration {
  double scale = 1;
  double offset = 0;
  std::string units = {};
  friend bool operator==(const Calibration&, const Calibration&) = default;
};

// Each member is empty unless the file states it.
struct Annotation {
  std::string name = {};
  std::map<char, Quantity> steps = {};    // From one index to the next, by the axis's letter.
  std::map<char, Quantity> origins = {};  // Of the first voxel.
  std::vector<ChannelStyle> channels = {};
  std::vector<std::string> palette = {};
  std::string nodata = {};                     // The text of GDAL's NODATA tag.
  std::vector<Calibration> calibrations = {};  // One for all samples, or one for each.
  std::string crs = {};
  std::vector<double> transform = {};  // The affine map from pixel corners to the crs.
};

// Adds to the series' annotation what it lacks and `more` has. A list of channels counts only if it
// has one for each of the series' channels.
void supplement(Series& series, const Annotation& more);

// Spells the low 24 bits as RRGGBB.
std::string hex_color(std::uint64_t rgb);

// The steps and the channels alone, as annotate() states them.
std::string attributes_of(const Annotation& annotation);
// Sets `fill`, `dims` and the attributes in `metadata`. Axes are named by their letters in lower
// case. The attributes are `description` and those that meaning/conventions.h reads, such as
//   {"voxel_size": {"z": {"size": 2.5, "unit": "micrometer"}}, "channels": [{"name": "DAPI"}]}
void annotate(const File& file, const Series& series, Metadata& metadata);

}  // namespace headrace::tiff
