#include "format/tiff/annotation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/fill_value.h"
#include "format/tiff/series.h"

namespace headrace::tiff {
namespace {

// A repeated letter gets a number, as in "q", "q2".
DimensionNames names_of(const std::string& axes) {
  DimensionNames names;
  for (auto letter = axes.begin(); letter != axes.end(); ++letter) {
    const auto earlier = std::count(axes.begin(), letter, *letter);
    names.emplace_back(lowercase({&*letter, 1}) + (earlier > 0 ? std::to_string(earlier + 1) : ""));
  }
  return names;
}

std::optional<Fill> missing_value(const File& file, const Series& series) {
  const DataType& type = series.first.type;
  std::string text(trim(series.annotation.nodata));
  if (text.empty()) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  try {
    return parse_fill(utf8_or_latin1(text), type);
  } catch (const Error&) {
    file.warn(fmt::format("its GDAL_NODATA '{:.40}' is no {} value, and is ignored",
                          utf8_or_latin1(text), type.name()));
    return std::nullopt;
  }
}

// Adds {"z": {`number`: 2.5, "unit": "micrometer"}} as the attribute `key`. The series need not
// have the axis, since it may yet be stacked along it, or an axis of its pages be named so.
void add_by_axis(const std::map<char, Quantity>& quantities, const char* key, const char* number,
                 Json& attributes) {
  for (const char axis : {'T', 'Z', 'Y', 'X'}) {
    const auto found = quantities.find(axis);
    if (found == quantities.end()) continue;
    const auto& [value, unit] = found->second;
    if (unit.starts_with("pixel")) continue;
    Json& entry = attributes[key][lowercase({&axis, 1})];
    entry[number] = value;
    if (!unit.empty()) entry["unit"] = unit_name(utf8_or_latin1(unit));
  }
}

void add_channels(const std::vector<ChannelStyle>& channels, Json& attributes) {
  Json list = Json::array();
  for (const auto& [name, color, window] : channels) {
    Json& entry = list.emplace_back(Json::object());
    if (!name.empty()) entry["name"] = utf8_or_latin1(name);
    if (!color.empty()) entry["color"] = color;
    if (window) entry["window"] = *window;
  }
  if (!std::ranges::all_of(list, &Json::empty)) attributes["channels"] = std::move(list);
}

void add_calibrations(const File& file, const std::vector<Calibration>& all, Json& attributes) {
  if (all.empty()) return;
  if (std::ranges::count(all, all.front()) == std::ssize(all)) {
    const auto& [scale, offset, units] = all.front();
    if (scale != 1 || offset != 0) {
      attributes["scale_factor"] = scale;
      attributes["add_offset"] = offset;
    }
    if (!units.empty()) attributes["units"] = utf8_or_latin1(units);
    return;
  }
  for (const auto& [scale, offset, units] : all) {
    attributes["scales"].push_back(scale);
    attributes["offsets"].push_back(offset);
    attributes["band_units"].push_back(utf8_or_latin1(units));
  }
  file.warn(
      "its bands differ in scale, offset or unit, so no reader will apply those. They are in the "
      "attributes scales, offsets and band_units.");
}

}  // namespace

void supplement(Series& series, const Annotation& more) {
  const auto fill_in = [](auto& own, const auto& other) {
    if (own.empty()) own = other;
  };
  Annotation& own = series.annotation;
  fill_in(own.name, more.name);
  fill_in(own.palette, more.palette);
  fill_in(own.nodata, more.nodata);
  fill_in(own.calibrations, more.calibrations);
  fill_in(own.crs, more.crs);
  fill_in(own.transform, more.transform);
  own.steps.insert(more.steps.begin(), more.steps.end());
  own.origins.insert(more.origins.begin(), more.origins.end());
  if (std::ssize(more.channels) != series.channels()) return;
  own.channels.resize(more.channels.size());
  for (std::size_t at = 0; at < own.channels.size(); ++at) {
    fill_in(own.channels[at].name, more.channels[at].name);
    fill_in(own.channels[at].color, more.channels[at].color);
    if (!own.channels[at].window) own.channels[at].window = more.channels[at].window;
  }
}

std::string hex_color(std::uint64_t rgb) { return fmt::format("{:06X}", rgb & 0xFFFFFF); }

std::string attributes_of(const Annotation& annotation) {
  Json attributes = Json::object();
  add_by_axis(annotation.steps, "voxel_size", "size", attributes);
  add_channels(annotation.channels, attributes);
  return dump_json(attributes);
}

void annotate(const File& file, const Series& series, Metadata& metadata) {
  const Annotation& annotation = series.annotation;
  const std::optional<Fill> missing = missing_value(file, series);
  metadata.fill = missing.value_or(Fill({}, metadata.type));
  metadata.dims = names_of(series.axes);
  Json attributes = Json::object();
  if (!series.description.empty()) attributes["description"] = utf8_or_latin1(series.description);
  if (!annotation.name.empty()) attributes["name"] = utf8_or_latin1(annotation.name);
  add_by_axis(annotation.steps, "voxel_size", "size", attributes);
  add_by_axis(annotation.origins, "position", "value", attributes);
  add_channels(annotation.channels, attributes);
  if (!annotation.palette.empty()) attributes["palette"] = annotation.palette;
  if (missing && metadata.type.kind != DataType::Kind::complex) {
    // Zarr quotes NaN and the infinities, and an attribute has them bare.
    const Json value = fill_to_json(*missing, metadata.type, Format::zarr2);
    attributes["_FillValue"] = value.is_string() ? parse_json(value.get<std::string>()) : value;
    metadata.attribute_types = dump_json({{"_FillValue", metadata.type.code()}});
  }
  add_calibrations(file, annotation.calibrations, attributes);
  if (!annotation.crs.empty()) attributes["crs"] = utf8_or_latin1(annotation.crs);
  if (!annotation.transform.empty()) attributes["transform"] = annotation.transform;
  metadata.attributes = dump_json(attributes, -1, NonFinite::bare);
}

}  // namespace headrace::tiff
