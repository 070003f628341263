// The conventions that keep an array's meaning in its own attributes. conventions.cc runs them.
//
// A reader adds to the Meaning what the attributes state in valid form, and ignores the rest. It
// returns whether it found its convention. A writer makes the attributes state the Meaning.
#pragma once

#include <span>

#include "base/json.h"
#include "meaning/json_members.h"
#include "meaning/meaning.h"

namespace headrace {

// What a convention needs to know of the array beside its attributes.
struct ArrayFacts {
  Format format;
  DataType type;
  Shape shape;
};

// A convention that states steps, units and origins as lists with an entry for each axis.
struct AxisListConvention {
  enum class Order {
    array,    // NumPy's.
    x_first,  // The reverse of that.
    format,   // The reverse in N5, and NumPy's elsewhere.
  };

  std::string_view holder;  // The attribute that holds the lists. Empty if they are attributes.
  std::string_view steps;
  std::string_view units = {};  // A list, or one unit for all axes.
  std::string_view origins = {};
  std::string_view names = {};
  Order order = Order::array;
  std::string_view implied_unit = {};
};
// Those of N5 and its viewers, COSEM, funlib and Fiji. A later one overrides an earlier one, and
// the first is the one that TensorStore and Neuroglancer read.
std::span<const AxisListConvention> axis_list_conventions();
bool read_axis_lists(const AxisListConvention& convention, const Json& attributes,
                     const ArrayFacts& array, Meaning& meaning);
void write_axis_lists(const AxisListConvention& convention, const Meaning& meaning,
                      const ArrayFacts& array, Json& attributes);

// "voxel_size" and "position", by dimension name, as the TIFF reader gives them. Also ilastik's
// "axistags", which only names the axes and is not written.
bool read_named_axes(const Json& attributes, Meaning& meaning);
void write_named_axes(const Meaning& meaning, Json& attributes);

// "name", "channels", "palette" and "categorical". `before` is what the attributes state already.
void read_image_attributes(const Json& attributes, const ArrayFacts& array, Meaning& meaning);
void write_image_attributes(const Meaning& meaning, const Meaning& before, Json& attributes);

// CF's missing values, packing, units and flags. No copy changes them, so the writer only spells
// them as the format needs it.
void read_cf_attributes(const Json& attributes, const ArrayFacts& array, Meaning& meaning);
void write_cf_attributes(const Meaning& meaning, const ArrayFacts& array, Json& attributes);

// "crs" and "transform", as rasterio and rioxarray have them.
bool read_map_attributes(const Json& attributes, Meaning& meaning);
void write_map_attributes(const Meaning& meaning, Json& attributes);

// The member's value if it is a finite number.
std::optional<double> number_member(const Json& object, std::string_view key);
// Empty unless `list` is a list of finite numbers.
std::vector<double> numbers_in(const Json* list);
// Sets the axis's step and unit, and its type if that is unknown and the unit shows it. Channels
// have no step.
void set_step(Axis& axis, double step, std::string_view unit);

}  // namespace headrace
