// Turns what a series says about its values into a fill value, axis names and attributes.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/utf8.h"
#include "format/fill_value.h"
#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

// Each unit, and its other spellings. The micro signs are Unicode's two and ImageJ's escape.
constexpr auto kUnits = std::to_array<std::string_view>({
    "micrometer um micron microns \xC2\xB5m \xCE\xBCm \\u00B5m",
    "nanometer nm",
    "millimeter mm",
    "centimeter cm",
    "meter m",
    "picometer pm",
    "angstrom \xC3\x85 \\u00C5",
    "inch in",
    "second s sec seconds",
    "millisecond ms msec",
    "microsecond us \xC2\xB5s \xCE\xBCs \\u00B5s",
    "nanosecond ns",
    "minute min",
    "hour h hr",
    "day d",
});

std::string unit_name(const std::string& unit) {
  for (const std::string_view entry : kUnits) {
    const std::vector<std::string_view> spellings = split(entry, ' ');
    if (std::ranges::count(spellings, unit) > 0) return std::string(spellings.front());
  }
  return unit;
}

// A repeated letter gets a number, as in "q", "q2".
DimensionNames names_of(const std::string& axes) {
  DimensionNames names;
  for (auto letter = axes.begin(); letter != axes.end(); ++letter) {
    const auto earlier = std::count(axes.begin(), letter, *letter);
    names.emplace_back(lowercase({&*letter, 1}) + (earlier > 0 ? std::to_string(earlier + 1) : ""));
  }
  return names;
}

Fill fill_of(const File& file, const Series& series) {
  const DataType& type = series.first.type;
  std::string text(trim(series.nodata));
  if (text.empty()) return {{}, type};
  std::ranges::replace(text, ',', '.');
  try {
    return parse_fill(utf8_or_latin1(text), type);
  } catch (const Error&) {
    file.warn(fmt::format("its GDAL_NODATA '{:.40}' is no {} value, and is ignored",
                          utf8_or_latin1(text), type.name()));
    return {{}, type};
  }
}

}  // namespace

void annotate(const File& file, const Series& series, Metadata& metadata) {
  metadata.fill = fill_of(file, series);
  metadata.dims = names_of(series.axes);
  Json attributes = Json::object();
  if (!series.description.empty()) attributes["description"] = utf8_or_latin1(series.description);
  for (const auto& [axis, size, unit] : series.spacings) {
    if (series.axes.find(axis) == std::string::npos || unit.starts_with("pixel")) continue;
    Json& entry = attributes["voxel_size"][lowercase({&axis, 1})];
    entry["size"] = size;
    if (!unit.empty()) entry["unit"] = unit_name(utf8_or_latin1(unit));
  }
  metadata.attributes = dump_json(attributes);
}

}  // namespace headrace::tiff
