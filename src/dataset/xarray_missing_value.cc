// The value that marks missing data in a variable. xarray looks for it in:
// - NetCDF: the attribute _FillValue.
// - Zarr v2: the array's fill value.
// - Zarr v3: the attribute _FillValue, with floats in base64.

#include <nlohmann/json.hpp>

#include "dataset/xarray_variables.h"
#include "meaning/attributes/fill_attribute.h"

namespace headrace {
namespace {

constexpr const char* kFillAttribute = "_FillValue";

}  // namespace

void convert_missing_value(const std::string& path, ArrayModel& array, Json& attributes,
                           DatasetModel& dataset) {
  const Metadata& source = *array.stored();
  const Json* const stated = find_member(attributes, kFillAttribute);
  std::optional<Fill> missing;
  if (source.format == Format::zarr2 && source.fill_stated) {
    missing = source.fill;
  } else if (stated != nullptr) {
    missing = parse_fill_attribute(*stated, source.type, source.format);
  }

  if (dataset.format == Format::zarr2) {
    array.fill = missing.value_or(Fill({}, source.type));
    array.fill_stated = missing.has_value();
    if (missing) attributes.erase(kFillAttribute);
    if (source.format == Format::zarr3 && source.fill != array.fill &&
        source.fill != Fill({}, source.type)) {
      dataset.warnings.add(
          path,
          "in Zarr v2 xarray would take its fill value for missing data, so that is "
          "written out wherever it stands");
    }
    return;
  }

  const Json converted = missing ? to_zarr3_attribute(*missing, source.type) : Json();
  if (!converted.is_null()) {
    attributes[kFillAttribute] = converted;
  } else if (stated != nullptr && (missing || !stated->is_number())) {
    Json value = *stated;
    attributes.erase(kFillAttribute);
    attributes["original_FillValue"] = std::move(value);
    dataset.warnings.add(path,
                         "xarray could not read its _FillValue in Zarr v3, so that is written as "
                         "original_FillValue");
  }
}

}  // namespace headrace
