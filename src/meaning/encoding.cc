#include "meaning/encoding.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "codec/numbers.h"
#include "engine/open_array.h"
#include "format/fill_value.h"
#include "meaning/cf_time.h"
#include "meaning/conventions.h"
#include "meaning/json_members.h"

namespace headrace {
namespace {

constexpr std::array kValidRangeKeys = {"valid_min", "valid_max", "valid_range"};

std::string text_of(const Fill& fill, const DataType& type) {
  return dump_json(fill_to_json(fill, type, Format::zarr2));
}

bool is_integer_type(const DataType& type) {
  return type.kind == DataType::Kind::signed_integer ||
         type.kind == DataType::Kind::unsigned_integer;
}

// The type as which the stored bits are to be read.
DataType arithmetic_type(const ValueEncoding& encoding) {
  DataType type = encoding.type;
  if (encoding.packing.is_unsigned && is_integer_type(type))
    type.kind = DataType::Kind::unsigned_integer;
  return type;
}

// What xarray stores for a missing time without saying so in an attribute.
std::optional<Fill> not_a_time(const DataType& type) {
  if (type.kind == DataType::Kind::floating) return parse_fill("NaN", type);
  return type.code() == "i8" ? std::optional(parse_fill(INT64_MIN, type)) : std::nullopt;
}

// CF states the valid range of packed integers as stored numbers. Some files give the values
// instead, as floats, and those stay as they are.
void rescale_valid_range(const ValueEncoding& from, const ValueEncoding& to, Json& attributes,
                         Json& types) {
  const Conversion conversion = conversion_between(from, to);
  const auto rescale = [&](Json& limit) {
    if (!limit.is_number() || (limit.is_number_float() && is_integer_type(from.type))) return;
    limit = round_to(to.type.size, limit.get<double>() * conversion.scale + conversion.offset);
  };
  for (const char* key : kValidRangeKeys) {
    if (!attributes.contains(key)) continue;
    types[key] = to.type.code();
    if (to.type.kind != DataType::Kind::floating || conversion.scale < 0 ||
        from.packing.is_unsigned) {
      attributes.erase(key);
    } else if (attributes[key].is_array()) {
      std::ranges::for_each(attributes[key], rescale);
    } else {
      rescale(attributes[key]);
    }
  }
}

}  // namespace

std::vector<Fill> ValueEncoding::markers() const {
  std::vector<Fill> markers = missing;
  std::erase_if(markers, [&](const Fill& fill) { return text_of(fill, type) == "\"NaN\""; });
  return markers;
}

ValueEncoding encoding_of(const Metadata& array, const Meaning& meaning) {
  ValueEncoding encoding = {array.type, meaning.packing, meaning.missing};
  if (array.format == Format::zarr2 && array.fill_stated && meaning.missing.empty() &&
      meaning.packing != Packing() && array.fill != Fill({}, array.type)) {
    encoding.missing.push_back(array.fill);
  }
  return encoding;
}

DataType unpacked_type(const Metadata& array, const ValueEncoding& encoding) {
  const DataType& type = encoding.type;
  bool is_single = type.size <= (type.kind == DataType::Kind::floating ? 4 : 2);
  if (encoding.is_scaled()) {
    const Json types = parse_json(array.attribute_types);
    is_single &= string_member(types, "scale_factor") == "f4" &&
                 (encoding.packing.offset == 0 || string_member(types, "add_offset") == "f4");
  }
  return DataType::parse(is_single ? "f4" : "f8");
}

ValueEncoding unpacked_encoding(const ValueEncoding& encoding, const DataType& type) {
  ValueEncoding plain = {type,
                         {.units = encoding.packing.units, .calendar = encoding.packing.calendar}};
  if (!encoding.missing.empty()) plain.missing = {parse_fill("NaN", type)};
  return plain;
}

Conversion conversion_between(const ValueEncoding& from, const ValueEncoding& to) {
  Conversion conversion = {arithmetic_type(from), arithmetic_type(to)};
  std::array<double, 2> rebase = {1, 0};
  const auto own_time = TimeUnits::parse(from.packing);
  if (const auto time = TimeUnits::parse(to.packing); own_time && time && own_time != time) {
    rebase = own_time->rebase(*time);
    if (is_integer_type(from.type) && is_integer_type(to.type) && !from.is_scaled() &&
        !to.is_scaled())
      conversion.integer_scaling = own_time->integer_rebase(*time);
  }
  conversion.scale = from.packing.scale * rebase[0] / to.packing.scale;
  conversion.offset =
      (from.packing.offset * rebase[0] + rebase[1] - to.packing.offset) / to.packing.scale;
  conversion.rounding =
      to.is_scaled() ? Conversion::Rounding::nearest : Conversion::Rounding::exact;
  if (!to.missing.empty()) {
    conversion.missing = from.markers();
    conversion.marker = to.missing.front();
  }
  if (!own_time || !TimeUnits::parse(to.packing)) return conversion;
  conversion.keeps_precision =
      !to.is_scaled() && (from.type != to.type || rebase != std::array{1.0, 0.0});
  if (!conversion.marker) conversion.marker = not_a_time(to.type);
  if (from.type.code() == "i8") conversion.missing.push_back(not_a_time(from.type).value());
  return conversion;
}

bool is_lossless(const Conversion& conversion) {
  // Relative to one stored step, this is what float32 attributes may be off by.
  constexpr double kTolerance = 1e-3;
  const double range = std::exp2(8.0 * static_cast<double>(conversion.from.size));
  return is_integer_type(conversion.from) &&
         std::abs(conversion.scale - std::rint(conversion.scale)) * range +
                 std::abs(conversion.offset - std::rint(conversion.offset)) <=
             kTolerance;
}

void write_encoding(const ValueEncoding& from, const ValueEncoding& to, Metadata& array) {
  array.type = to.type;
  Json attributes = parse_json(array.attributes);
  Json types = parse_json(array.attribute_types);
  const auto erase = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      attributes.erase(key);
      types.erase(key);
    }
  };
  const Packing& packing = to.packing;
  const bool rescales =
      from.packing.scale != packing.scale || from.packing.offset != packing.offset;
  const bool rebases = from.packing.units != packing.units && !packing.units.empty();
  if (rescales || rebases) rescale_valid_range(from, to, attributes, types);
  if (rescales) erase({"scale_factor", "add_offset"});
  if (rescales && to.is_scaled()) {
    attributes["scale_factor"] = packing.scale;
    attributes["add_offset"] = packing.offset;
  }
  if (rebases) {
    erase({"actual_range"});
    attributes["units"] = packing.units;
  }
  if (!packing.is_unsigned) erase({"_Unsigned"});

  const bool is_only_fill = array.format == Format::zarr2 && array.fill_stated &&
                            to.missing == std::vector{array.fill} &&
                            !attributes.contains("_FillValue");
  erase({"_FillValue", "missing_value"});
  if (!to.missing.empty() && !is_only_fill) {
    write_cf_attributes({.missing = to.missing}, facts_of(array), attributes);
    types["_FillValue"] = to.type.code();
  }
  for (std::size_t at = 1; at < to.missing.size(); ++at) {
    attributes["missing_value"].push_back(fill_to_json(to.missing[at], to.type, Format::zarr2));
  }
  array.attributes = attributes_text(attributes);
  array.attribute_types = dump_json(types);
}

void erase_ranges(Metadata& array, bool valid_too) {
  Json attributes = parse_json(array.attributes);
  std::size_t erased = attributes.erase("actual_range");
  for (const char* key : kValidRangeKeys) erased += valid_too ? attributes.erase(key) : 0;
  if (erased > 0) array.attributes = attributes_text(attributes);
}

void require_same_flags(const Array& array, const Array& other) {
  const Json own = parse_json(array.attributes());
  const Json others = parse_json(other.attributes());
  for (const char* key : {"flag_values", "flag_masks", "flag_meanings"}) {
    if (!own.contains(key) || !others.contains(key) || own[key] == others[key]) continue;
    fail(ErrorKind::invalid_argument, "{}: has the {} {:.200}, but {} has {:.200}",
         array.state().store->name(), key, dump_json(own[key]), other.state().store->name(),
         dump_json(others[key]));
  }
}

std::string EncodingDifference::describe(const std::string& other) const {
  return fmt::format("has the {} {}, but {} has {}", attribute, own_value, other, other_value);
}

std::optional<EncodingDifference> encoding_difference(const ValueEncoding& source,
                                                      const ValueEncoding& target) {
  using enum EncodingDifference::Part;
  const auto difference = [](EncodingDifference::Part part, const char* attribute, const auto& own,
                             const auto& other) {
    return EncodingDifference{part, attribute, fmt::format("{}", own), fmt::format("{}", other)};
  };
  const Packing& from = source.packing;
  const Packing& to = target.packing;
  if (!from.units.empty() && !to.units.empty()) {
    if (!has_same_calendar(from, to))
      return difference(calendar, "calendar", calendar_name(from), calendar_name(to));
    if (!has_same_units(from, to))
      return difference(units, "units", "'" + from.units + "'", "'" + to.units + "'");
  }
  if (from != Packing()) {
    if (from.scale != to.scale) return difference(packing, "scale_factor", from.scale, to.scale);
    if (from.offset != to.offset) return difference(packing, "add_offset", from.offset, to.offset);
    if (from.is_unsigned != to.is_unsigned)
      return difference(packing, "_Unsigned", from.is_unsigned, to.is_unsigned);
  }
  for (const Fill& marker : source.markers()) {
    if (std::ranges::count(target.missing, marker) > 0) continue;
    return difference(
        missing, "_FillValue", text_of(marker, source.type),
        target.missing.empty() ? "none" : text_of(target.missing.front(), target.type));
  }
  return std::nullopt;
}

}  // namespace headrace
