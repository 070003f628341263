#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "format/fill_value.h"
#include "headrace/detail/xarray_conventions.h"
#include "meaning/attributes/attribute_conventions.h"

namespace headrace {
namespace {

constexpr const char* kCfFillValue = "_FillValue";

void add_missing_value(const Json& value, const DataType& type, Meaning& meaning) {
  if (value.is_array() && type.kind != DataType::Kind::complex) {
    for (const Json& item : value) add_missing_value(item, type, meaning);
    return;
  }
  // A value that the type cannot hold marks nothing.
  const auto bytes = decode_fill_attribute(dump_json(value), type);
  if (bytes && std::ranges::count(meaning.missing, Fill(*bytes, type)) == 0) {
    meaning.missing.emplace_back(*bytes, type);
  }
}

}  // namespace

void read_cf_attributes(const Json& attributes, const ArrayFacts& array, Meaning& meaning) {
  for (const char* key : {kCfFillValue, "missing_value"}) {
    if (const Json* value = find_member(attributes, key))
      add_missing_value(*value, array.type, meaning);
  }
  Packing& packing = meaning.packing;
  packing.scale = number_member(attributes, "scale_factor").value_or(1);
  packing.offset = number_member(attributes, "add_offset").value_or(0);
  // Where "units" is a list for the axes, as N5 needs it, the values' own unit has been renamed.
  packing.units = string_member(attributes, "units");
  if (packing.units.empty()) packing.units = string_member(attributes, "original_units");
  packing.calendar = string_member(attributes, "calendar");
  packing.is_unsigned = lowercase(string_member(attributes, "_Unsigned")) == "true";
  meaning.categories |= attributes.contains("flag_values") || attributes.contains("flag_masks");
}

void write_cf_attributes(const Meaning& meaning, const ArrayFacts& array, Json& attributes) {
  if (array.format != Format::n5 && !attributes.contains("units") &&
      !meaning.packing.units.empty()) {
    attributes["units"] = meaning.packing.units;
    attributes.erase("original_units");
  }
  if (meaning.missing.empty()) return;
  const Fill& marker = meaning.missing.front();
  if (!attributes.contains(kCfFillValue)) {
    Meaning stated;
    read_cf_attributes(attributes, array, stated);
    if (std::ranges::count(stated.missing, marker) > 0) return;
  }
  if (array.format != Format::zarr3) {
    attributes[kCfFillValue] = fill_to_json(marker, array.type, Format::zarr2);
  } else if (const auto text = encode_fill_attribute(marker.stated(), array.type)) {
    attributes[kCfFillValue] = parse_json(*text);
  }
}

}  // namespace headrace
