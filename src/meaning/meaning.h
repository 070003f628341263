// What an array's values mean, whichever convention said it.
//
// Each convention has one function that reads into a Meaning and one that writes from it
// (conventions.h), so that any of them can be converted to any other.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/metadata.h"

namespace headrace {

// Index i of an axis lies at origin + i * step. For a pixel, that is its centre.
struct Axis {
  std::string name = {};  // Empty if nothing names it.
  std::string type = {};  // "time", "channel", "space" or another. Empty if unknown.
  std::optional<double> step = {};
  std::string unit = {};  // Of the step and the origin. Known units are spelled as in OME-Zarr.
  double origin = 0;
  // On a rotated map: how far each index of x moves along y, and each index of y along x.
  double shear = 0;

  bool spatial() const { return type == "space"; }
  friend bool operator==(const Axis&, const Axis&) = default;
};
using AxisList = std::vector<Axis>;

struct Channel {
  // The values that a viewer shows as black and at full brightness.
  struct Window {
    double start = 0;
    double end = 0;
    friend bool operator==(const Window&, const Window&) = default;
  };

  std::string name = {};
  std::string color = {};  // As RRGGBB, in capitals, or empty.
  std::optional<Window> window = {};
  friend bool operator==(const Channel&, const Channel&) = default;
};

// A stored value v stands for v * scale + offset, in `units`. For times, those include the origin,
// as in "hours since 1900-01-01".
struct Packing {
  double scale = 1;
  double offset = 0;
  std::string units = {};
  std::string calendar = {};
  bool is_unsigned = false;  // The stored integers are signed only because NetCDF has no others.
  friend bool operator==(const Packing&, const Packing&) = default;
};

struct Meaning {
  std::string name = {};  // Of the image.
  AxisList axes = {};     // One for each axis of the array.
  // One for each index of the channel axis, or one in all if there is no such axis. May be empty.
  std::vector<Channel> channels = {};
  std::vector<Fill> missing = {};  // The values that mark missing data.
  Packing packing = {};
  // Whether the values are IDs of objects or classes, which have no mean, and not quantities.
  bool categories = false;
  std::vector<std::string> palette = {};  // The colour of each category from zero on, as RRGGBB.
  std::string crs = {};  // The coordinate system of x and y: "EPSG:32633", WKT or a PROJ string.

  friend bool operator==(const Meaning&, const Meaning&) = default;
};

// More channels than this get no default names and colours, since a viewer would show them all.
inline constexpr std::int64_t kMaxDefaultChannels = 256;

// Returns the axis type that a name such as "z" or "Channel" implies, or an empty string.
std::string axis_type_of(std::string_view name);
// Returns "z" for "Z" and so on, since OME-Zarr's readers know those axes only in lower case. Other
// names stay as they are.
std::string normalize_axis_name(const std::string& name);
// Whether this is a name that the TIFF reader generates for a sequence of pages (i), of files (f)
// or of unknown meaning (q).
bool is_sequence_name(std::string_view name);
// Returns axes with these names, which may be empty, and with the types that the names imply.
AxisList named_axes(const DimensionNames& dims, std::size_t rank);
// Returns the names, or an empty list if no axis has one.
DimensionNames names_of_axes(const AxisList& axes);
// The axis along which Meaning::channels lie, if there is one.
std::optional<std::size_t> channel_axis(const AxisList& axes);
// The axes y and x of a map, if the array has both.
std::optional<std::array<std::size_t, 2>> map_axes(const AxisList& axes);

// Returns the meaning of what `selection` picks from an array of this shape.
Meaning selected_meaning(Meaning meaning, const Shape& shape, const Selection& selection);
// Applies CopyOptions::dims to the meaning of an array of this shape. An axis that gets another
// type loses its step or its channels. Throws ErrorKind::invalid_argument if the names do not fit.
void rename_axes(Meaning& meaning, const Shape& shape, const std::vector<std::string>& names);
// Applies CopyOptions::channels likewise.
void name_channels(Meaning& meaning, const Shape& shape, const std::vector<std::string>& names);
// Returns a colour such as "#0000ff" or "blue" as RRGGBB, or an empty string if it is none.
std::string parse_color(std::string_view text);

}  // namespace headrace
