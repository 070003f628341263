#include "meaning/conventions.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "meaning/json_members.h"

namespace headrace {
namespace {

// What an array's attributes say, and in which conventions they state the axes.
struct Reading {
  Meaning meaning;
  std::vector<const AxisListConvention*> lists = {};
  bool by_name = false;
  bool as_map = false;
};

Reading read_conventions(const Json& attributes, const DimensionNames& dims,
                         const ArrayFacts& array) {
  Reading reading = {{.axes = named_axes(dims, array.shape.size())}};
  Meaning& meaning = reading.meaning;
  reading.by_name = read_named_axes(attributes, meaning);
  for (const AxisListConvention& convention : axis_list_conventions()) {
    if (read_axis_lists(convention, attributes, array, meaning))
      reading.lists.push_back(&convention);
  }
  reading.as_map = read_map_attributes(attributes, meaning);
  read_image_attributes(attributes, array, meaning);
  read_cf_attributes(attributes, array, meaning);
  return reading;
}

// Whether the axes lie in the same place, apart from rounding and from their names.
bool same_place(const AxisList& first, const AxisList& second) {
  const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  return std::ranges::equal(first, second, [&](const Axis& a, const Axis& b) {
    return near(a.step.value_or(1), b.step.value_or(1)) && near(a.origin, b.origin) &&
           a.unit == b.unit;
  });
}

// Adds the convention that readers of the format know best.
void add_axis_convention(const Meaning& meaning, const ArrayFacts& target, Json& attributes) {
  const bool all_named = std::ranges::none_of(meaning.axes, [](const Axis& axis) {
    return axis.name.empty() && (axis.step || axis.origin != 0);
  });
  if (target.format != Format::n5 && all_named) return write_named_axes(meaning, attributes);
  write_axis_lists(axis_list_conventions().front(), meaning, target, attributes);
}

void write_axes(const Meaning& meaning, const Reading& before, const ArrayFacts& source,
                const ArrayFacts& target, Json& attributes) {
  const bool changed = meaning.axes != before.meaning.axes;
  const bool flips = (source.format == Format::n5) != (target.format == Format::n5);
  for (const AxisListConvention* convention : before.lists) {
    if (changed || (flips && convention->order == AxisListConvention::Order::format)) {
      write_axis_lists(*convention, meaning, target, attributes);
    }
  }
  if (changed && before.by_name) write_named_axes(meaning, attributes);
  if (before.as_map ? changed : meaning.crs != before.meaning.crs) {
    write_map_attributes(meaning, attributes);
  }
  const Reading after = read_conventions(attributes, names_of_axes(meaning.axes), target);
  const bool new_to_n5 = flips && target.format == Format::n5 && !after.as_map &&
                         !same_place(meaning.axes, AxisList(meaning.axes.size())) &&
                         std::ranges::count(after.lists, axis_list_conventions().data()) == 0;
  if (new_to_n5 || !same_place(meaning.axes, after.meaning.axes)) {
    add_axis_convention(meaning, target, attributes);
  }
}

}  // namespace

ArrayFacts facts_of(const Metadata& array) {
  return {array.format, array.type, array.grid.shape.to_shape()};
}

Meaning read_meaning(const Metadata& array) {
  return read_meaning(parse_json(array.attributes), array.dims, facts_of(array));
}

Meaning read_meaning(const Json& attributes, const DimensionNames& dims, const ArrayFacts& array) {
  return read_conventions(attributes, dims, array).meaning;
}

void write_meaning(const Meaning& meaning, const DimensionNames& source_dims,
                   const ArrayFacts& source, const ArrayFacts& target, Json& attributes) {
  const Reading before = read_conventions(attributes, source_dims, source);
  // N5 has its dimension names in this attribute, which is written from them.
  const bool renamed = names_of_axes(meaning.axes) != source_dims;
  if (source.format == Format::n5 && !source_dims.empty() &&
      (renamed || target.format != Format::n5)) {
    attributes.erase("axes");
  }
  write_axes(meaning, before, source, target, attributes);
  write_image_attributes(meaning, before.meaning, attributes);
  if (source.format != target.format || meaning.missing != before.meaning.missing) {
    write_cf_attributes(meaning, target, attributes);
  }
}

}  // namespace headrace
