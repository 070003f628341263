// The numbers of the keys and of their values are those of OGC 19-008r4, GeoTIFF 1.1.
#include "format/tiff/geotiff.h"

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>

#include "base/strings.h"
#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

constexpr Tag kPixelScale{33550};
constexpr Tag kTiePoints{33922};
constexpr Tag kModelTransformation{34264};
constexpr Tag kKeyDirectory{34735};
constexpr Tag kKeyDoubles{34736};
constexpr Tag kKeyTexts{34737};
constexpr Tag kGdalMetadata{42112};
// Far more than the standard has keys for.
constexpr std::uint64_t kMaxKeyValues = 4096;

enum class GeoKey {
  model_type = 1024,
  raster_type = 1025,
  geographic_crs = 2048,
  datum = 2050,
  angular_unit = 2054,
  ellipsoid = 2056,
  semi_major_axis = 2057,
  semi_minor_axis = 2058,
  inverse_flattening = 2059,
  prime_meridian = 2061,
  to_wgs84 = 2062,
  projected_crs = 3072,
  projection = 3074,
  method = 3075,
  linear_unit = 3076,
  linear_unit_size = 3077,
  vertical_crs = 4096,
};

class GeoKeys {
 public:
  GeoKeys(File& file, const Directory& directory) {
    const Field* const field = directory.find(kKeyDirectory);
    if (field == nullptr) return;
    const std::vector<std::uint64_t> table = file.numbers(*field, 0, kMaxKeyValues);
    const std::vector<double> doubles = file.doubles(directory, kKeyDoubles, kMaxKeyValues);
    if (const Field* const all = directory.find(kKeyTexts)) texts = file.text(*all);
    // After a header, each key has four numbers: its own, the tag that holds its values, their
    // count, and their offset there or the value itself.
    for (std::size_t at = 4; at + 4 <= table.size(); at += 4) {
      const auto key = static_cast<GeoKey>(table[at] & UINT16_MAX);
      const std::uint64_t count = table[at + 2] & UINT16_MAX;
      const std::uint64_t value = table[at + 3] & UINT16_MAX;
      if (table[at + 1] == 0) codes_[key] = static_cast<int>(value);
      if (static_cast<Tag>(table[at + 1]) == kKeyDoubles && value + count <= doubles.size()) {
        const auto own = std::span(doubles).subspan(value, std::min<std::size_t>(count, 7));
        numbers_[key].assign(own.begin(), own.end());
      }
    }
    is_version_1_1 = table.size() > 2 && table[2] >= 1;
  }

  // Zero if the key is missing or says "user-defined".
  int code(GeoKey key) const {
    const auto found = codes_.find(key);
    return found == codes_.end() || found->second >= 32767 ? 0 : found->second;
  }
  bool has_code(GeoKey key) const { return codes_.contains(key); }
  std::span<const double> numbers(GeoKey key) const {
    const auto found = numbers_.find(key);
    return found == numbers_.end() ? std::span<const double>() : found->second;
  }
  std::optional<double> number(GeoKey key) const {
    return numbers(key).empty() ? std::nullopt : std::optional(numbers(key).front());
  }
  // The first of these keys that is present.
  std::optional<double> any_number(std::initializer_list<int> keys) const {
    for (const int key : keys) {
      if (const auto value = number(static_cast<GeoKey>(key))) return value;
    }
    return std::nullopt;
  }

  std::string texts;  // Of all keys, each ending in '|'.
  bool is_version_1_1 = false;

 private:
  std::map<GeoKey, int> codes_;
  std::map<GeoKey, std::vector<double>> numbers_;
};

// Returns PROJ's parameters for the datum, or an empty text if not even its ellipsoid is known.
std::string datum_parameters(const File& file, const GeoKeys& keys) {
  // EPSG numbers a datum 2000 above its geographic system.
  const int datum = keys.code(GeoKey::geographic_crs) > 0 ? keys.code(GeoKey::geographic_crs) + 2000
                                                          : keys.code(GeoKey::datum);
  const std::map<int, std::string> known = {{6326, "WGS84"}, {6269, "NAD83"}, {6267, "NAD27"}};
  if (known.contains(datum)) return " +datum=" + known.at(datum);
  std::string text;
  if (const auto major = keys.number(GeoKey::semi_major_axis)) {
    const double inverse = keys.number(GeoKey::inverse_flattening).value_or(0);
    text = inverse > 0 ? fmt::format(" +a={} +rf={}", *major, inverse)
                       : fmt::format(" +a={} +b={}", *major,
                                     keys.number(GeoKey::semi_minor_axis).value_or(*major));
  } else if (const int ellipsoid = keys.code(GeoKey::ellipsoid);
             ellipsoid == 7030 || ellipsoid == 7019) {
    text = ellipsoid == 7030 ? " +ellps=WGS84" : " +ellps=GRS80";
  } else {
    return {};
  }
  if (const double meridian = keys.number(GeoKey::prime_meridian).value_or(0); meridian != 0) {
    text += fmt::format(" +pm={}", meridian);
  }
  const char* separator = " +towgs84=";
  for (const double shift : keys.numbers(GeoKey::to_wgs84)) {
    text += fmt::format("{}{}", std::exchange(separator, ","), shift);
  }
  if (datum > 0 && keys.numbers(GeoKey::to_wgs84).empty()) {
    file.warn(fmt::format(
        "its coordinate system is user-defined, and keeps only the ellipsoid of the datum EPSG:{}",
        datum));
  }
  return text;
}

// The length of the projected unit in metres.
std::optional<double> linear_unit(const GeoKeys& keys) {
  const std::map<int, double> known = {
      {9001, 1}, {9002, 0.3048}, {9003, 1200 / 3937.0}, {9036, 1000}};
  const int unit = keys.has_code(GeoKey::linear_unit) ? keys.code(GeoKey::linear_unit) : 9001;
  return known.contains(unit) ? known.at(unit) : keys.number(GeoKey::linear_unit_size);
}

// Returns PROJ's name and parameters for the projection, or an empty text for an unknown one.
std::string projection_parameters(const GeoKeys& keys, double unit) {
  const int projection = keys.code(GeoKey::projection);
  if (const int zone = projection % 100; zone >= 1 && zone <= 60) {
    if (projection / 100 == 160) return fmt::format("+proj=utm +zone={}", zone);
    if (projection / 100 == 161) return fmt::format("+proj=utm +zone={} +south", zone);
  }
  const std::map<int, std::string_view> methods = {
      {1, "tmerc"}, {7, "merc"},   {8, "lcc"},    {9, "lcc"},    {10, "laea"},   {11, "aea"},
      {12, "aeqd"}, {13, "eqdc"},  {14, "stere"}, {15, "stere"}, {16, "sterea"}, {17, "eqc"},
      {18, "cass"}, {19, "gnom"},  {20, "mill"},  {21, "ortho"}, {22, "poly"},   {23, "robin"},
      {24, "sinu"}, {25, "vandg"}, {28, "cea"}};
  constexpr int kConicWithOneParallel = 9;
  constexpr int kPolarStereographic = 15;
  const int method = keys.code(GeoKey::method);
  if (!methods.contains(method)) return {};
  const std::string_view name = methods.at(method);
  std::string text = fmt::format("+proj={}", name);
  const auto add = [&](std::string_view parameter, std::optional<double> value, double times = 1) {
    if (value) text += fmt::format(" +{}={}", parameter, *value * times);
  };
  // Each method has its own keys for the origin: a natural one, a false one or a centre.
  const std::optional<double> latitude = keys.any_number({3081, 3085, 3089});
  const std::optional<double> parallel = keys.any_number({3078});
  if (method == kPolarStereographic) {
    add("lat_0", latitude < 0.0 ? -90 : 90);
    if (std::abs(latitude.value_or(90)) != 90) add("lat_ts", latitude);
  } else {
    if (latitude != 0.0) add("lat_0", latitude);
    const bool cylindrical = name == "merc" || name == "eqc" || name == "cea";
    add(cylindrical ? "lat_ts" : "lat_1", method == kConicWithOneParallel ? latitude : parallel);
    add("lat_2", keys.any_number({3079}));
  }
  add("lon_0", keys.any_number({3095, 3080, 3084, 3088}));
  if (const auto scale = keys.any_number({3092, 3093}); scale != 1.0) add("k_0", scale);
  add("x_0", keys.any_number({3082, 3086, 3090}), unit);
  add("y_0", keys.any_number({3083, 3087, 3091}), unit);
  return text;
}

// Describes a system that has no EPSG code. Empty if that is not possible.
std::string user_defined_crs(const File& file, const GeoKeys& keys, bool projected) {
  // ESRI's software and GDAL leave the WKT of a system that the keys cannot express.
  constexpr std::string_view kEsri = "ESRI PE String = ";
  if (const std::size_t found = keys.texts.find(kEsri); found != std::string::npos) {
    const std::size_t start = found + kEsri.size();
    return keys.texts.substr(start, keys.texts.find('|', start) - start);
  }
  constexpr int kDegree = 9102;
  if (keys.has_code(GeoKey::angular_unit) && keys.code(GeoKey::angular_unit) != kDegree) return {};
  const double unit = linear_unit(keys).value_or(0);
  std::string text = "+proj=longlat";
  if (projected) text = unit > 0 ? projection_parameters(keys, unit) : "";
  const std::string datum = text.empty() ? "" : datum_parameters(file, keys);
  if (datum.empty()) return {};
  if (!projected) return text + datum;
  return text + datum + (unit == 1 ? " +units=m" : fmt::format(" +to_meter={}", unit));
}

std::string crs_of(const File& file, const GeoKeys& keys) {
  const bool projected = keys.code(GeoKey::model_type) == 1 || keys.has_code(GeoKey::projected_crs);
  const int code = keys.code(projected ? GeoKey::projected_crs : GeoKey::geographic_crs);
  // GDAL heeds the vertical system only from version 1.1 on.
  const int vertical = keys.is_version_1_1 ? keys.code(GeoKey::vertical_crs) : 0;
  constexpr int kWgs84WithHeight = 4979;
  if (code > 0 && vertical > 0 && vertical != kWgs84WithHeight) {
    return fmt::format("EPSG:{}+{}", code, vertical);
  }
  if (code > 0) return fmt::format("EPSG:{}", code);
  if (!keys.has_code(GeoKey::model_type) && !projected) return {};
  std::string crs = user_defined_crs(file, keys, projected);
  if (crs.empty()) {
    file.warn(
        "its coordinate system is user-defined in a way that we cannot express, and is left out. "
        "gdalsrsinfo prints it.");
  }
  return crs;
}

std::vector<double> transform_of(File& file, const Directory& directory, const GeoKeys& keys) {
  const std::vector<double> scale = file.doubles(directory, kPixelScale, 2);
  const std::vector<double> tie = file.doubles(directory, kTiePoints, 6);
  const std::vector<double> matrix = file.doubles(directory, kModelTransformation, 16);
  std::vector<double> map;
  if (scale.size() == 2 && tie.size() == 6 && scale[0] != 0 && scale[1] != 0) {
    map = {scale[0], 0, tie[3] - tie[0] * scale[0], 0, -scale[1], tie[4] + tie[1] * scale[1]};
  } else if (matrix.size() == 16) {
    map = {matrix[0], matrix[1], matrix[3], matrix[4], matrix[5], matrix[7]};
  } else {
    if (!tie.empty()) file.warn("is placed by ground control points, which are left out");
    return {};
  }
  constexpr int kPixelIsPoint = 2;
  if (keys.code(GeoKey::raster_type) == kPixelIsPoint) {
    map[2] -= (map[0] + map[1]) / 2;
    map[5] -= (map[3] + map[4]) / 2;
  }
  if (!std::ranges::all_of(map, [](double value) { return std::isfinite(value); })) {
    file.refuse(ErrorKind::damaged, "its GeoTIFF transform is not finite");
  }
  return map;
}

// GDAL escapes the text of an item twice.
std::string item_text(pugi::xml_node item) {
  pugi::xml_document again;
  const bool parsed = again.load_string(fmt::format("<a>{}</a>", item.child_value()).c_str());
  const pugi::xml_node inner = again.first_child();
  const bool only_text = parsed && inner.first_child() == inner.last_child() &&
                         inner.first_child().type() == pugi::node_pcdata;
  return std::string(trim(only_text ? inner.child_value() : item.child_value()));
}

void add_bands(File& file, const Field& field, std::int64_t bands, Annotation& annotation) {
  pugi::xml_document tree;
  if (!tree.load_string(file.text(field).c_str())) {
    file.refuse(ErrorKind::damaged, "its GDAL_METADATA is not XML");
  }
  std::vector<Calibration> calibrations(bands);
  annotation.channels.resize(bands);
  for (const pugi::xml_node item : tree.document_element().children("Item")) {
    const std::int64_t band = item.attribute("sample").as_int(-1);
    if (band < 0 || band >= bands) continue;
    const std::string_view role = item.attribute("role").value();
    if (role == "description") annotation.channels[band].name = item_text(item);
    if (role == "unittype") calibrations[band].units = item_text(item);
    if (role == "scale") calibrations[band].scale = parse_number(item_text(item)).value_or(1);
    if (role == "offset") calibrations[band].offset = parse_number(item_text(item)).value_or(0);
  }
  if (std::ranges::count(calibrations, Calibration()) < bands) {
    annotation.calibrations = std::move(calibrations);
  }
}

}  // namespace

Annotation read_geotiff(File& file, const Directory& directory, const Page& page) {
  const GeoKeys keys(file, directory);
  Annotation annotation = {.crs = crs_of(file, keys),
                           .transform = transform_of(file, directory, keys)};
  if (const Field* const field = directory.find(kGdalMetadata)) {
    add_bands(file, *field, page.pixels.samples, annotation);
  }
  return annotation;
}

}  // namespace headrace::tiff
