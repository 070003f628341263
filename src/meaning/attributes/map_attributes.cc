// "transform" is the list a, b, c, d, e, f. The corner of the pixel in a row and a column lies at
// x = a * column + b * row + c, y = d * column + e * row + f.
#include <nlohmann/json.hpp>

#include "meaning/attributes/attribute_conventions.h"

namespace headrace {

bool read_map_attributes(const Json& attributes, Meaning& meaning) {
  meaning.crs = string_member(attributes, "crs");
  const std::vector<double> matrix = numbers_in(find_member(attributes, "transform"));
  const auto axes = map_axes(meaning.axes);
  // rasterio's matrix may have its constant third row.
  if (!axes || (matrix.size() != 6 && matrix.size() != 9)) return false;
  Axis& y = meaning.axes[(*axes)[0]];
  Axis& x = meaning.axes[(*axes)[1]];
  x.step = matrix[0];
  y.shear = matrix[1];
  x.origin = matrix[2] + (matrix[0] + matrix[1]) / 2;
  x.shear = matrix[3];
  y.step = matrix[4];
  y.origin = matrix[5] + (matrix[3] + matrix[4]) / 2;
  x.type = y.type = "space";
  return true;
}

void write_map_attributes(const Meaning& meaning, Json& attributes) {
  if (!meaning.crs.empty()) attributes["crs"] = meaning.crs;
  const auto axes = map_axes(meaning.axes);
  if (!axes || !meaning.axes[(*axes)[0]].step || !meaning.axes[(*axes)[1]].step) {
    attributes.erase("transform");
    return;
  }
  const Axis& y = meaning.axes[(*axes)[0]];
  const Axis& x = meaning.axes[(*axes)[1]];
  const double width = x.step.value_or(1);
  const double height = y.step.value_or(1);
  attributes["transform"] = {width,   y.shear, x.origin - (width + y.shear) / 2,
                             x.shear, height,  y.origin - (x.shear + height) / 2};
}

}  // namespace headrace
