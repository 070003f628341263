#include "dataset/image/voxel_size.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "base/strings.h"
#include "base/units.h"
#include "headrace/detail/typed_input.h"

namespace headrace {
namespace {

// The bounds are so far inside the range of a double that no level's scale can overflow.
bool is_voxel_size(double size) { return size > 1e-100 && size < 1e100; }

// Parses a size such as "500nm" into `axis`. Returns whether the text has a unit.
bool parse_axis_size(std::string_view text, Axis& axis) {
  double size = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
  if (!is_voxel_size(size)) {
    fail(ErrorKind::invalid_argument, "'{:.40}' is not a positive number", text);
  }
  const std::string_view unit_text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  const Unit* const unit = find_unit(unit_text);
  const bool is_time = axis.type == "time";
  if (!unit_text.empty() &&
      (unit == nullptr ||
       (unit->quantity == Unit::Quantity::length ? !axis.spatial() : !is_time))) {
    fail(ErrorKind::invalid_argument, "'{:.40}' is no unit for the axis {:.40}", unit_text,
         axis.name);
  }
  // The size was most likely meant for z, and the user has mistaken the axis.
  if (axis.type == "channel" && size != 1) {
    fail(ErrorKind::invalid_argument, "the axis {:.40} holds channels, which have no size",
         axis.name);
  }
  const Axis stated = axis;
  axis.step = size;
  if (unit != nullptr) {
    axis.unit = unit->name;
  } else if (axis.spatial()) {
    axis.unit = "micrometer";
  } else {
    axis.unit = is_time ? "second" : "";
  }
  // With a step, the origin stays at the same index. A stage position without one stays in place.
  axis.origin *= stated.step ? size / *stated.step : unit_ratio(stated.unit, axis.unit).value_or(1);
  return unit != nullptr;
}

std::size_t find_axis_by_name(const AxisList& axes, std::string_view name) {
  auto found = std::ranges::find(axes, name, &Axis::name);
  if (found == axes.end()) {
    found = std::ranges::find(axes, lowercase(name),
                              [](const Axis& axis) { return lowercase(axis.name); });
  }
  if (found == axes.end()) fail(ErrorKind::invalid_argument, "no axis is named '{:.40}'", name);
  return static_cast<std::size_t>(found - axes.begin());
}

// Turns a list such as "(2, 0.5)" or "2um x 0.5um" into one with commas and without brackets.
std::string comma_separated(std::string_view text) {
  std::string list(without_brackets(text));
  if (list.find_first_of(",=") != std::string::npos) return list;
  for (const std::string_view times : {"x", "X", "\xC3\x97"}) {
    for (std::size_t at = list.find(times); at != std::string::npos; at = list.find(times)) {
      list.replace(at, times.size(), ",");
    }
  }
  return list;
}

// Splits the text into pairs of an axis and its size. The text either names its axes, or lists one
// size for all spatial axes, one for each of them, or one for every axis.
std::vector<std::pair<std::size_t, std::string_view>> sizes_by_axis(std::string_view text,
                                                                    const AxisList& axes) {
  std::vector<std::pair<std::size_t, std::string_view>> sizes;
  const std::vector<std::string_view> parts = split(text, ',');
  if (text.find('=') != std::string_view::npos) {
    for (const std::string_view part : parts) {
      const std::vector<std::string_view> sides = split(part, '=');
      if (sides.size() != 2)
        fail(ErrorKind::invalid_argument, "each size needs the name of its axis");
      const std::size_t at = find_axis_by_name(axes, trim(sides[0]));
      if (std::ranges::any_of(sizes, [&](const auto& size) { return size.first == at; })) {
        fail(ErrorKind::invalid_argument, "the axis {:.40} is given twice", axes[at].name);
      }
      sizes.emplace_back(at, trim(sides[1]));
    }
    return sizes;
  }
  const auto spatial = static_cast<std::size_t>(std::ranges::count_if(axes, &Axis::spatial));
  if (parts.size() != 1 && parts.size() != spatial && parts.size() != axes.size()) {
    fail(ErrorKind::invalid_argument, "it has {} sizes for {} of space", parts.size(),
         counted_axes(spatial));
  }
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (!axes[at].spatial() && parts.size() != axes.size()) continue;
    sizes.emplace_back(at, trim(parts[sizes.size() % parts.size()]));
  }
  return sizes;
}

}  // namespace

void apply_voxel_size(std::string_view text, AxisList& axes) {
  if (trim(text).empty()) return;
  try {
    std::optional<bool> with_units;
    const std::string list = comma_separated(text);
    for (const auto& [at, size] : sizes_by_axis(list, axes)) {
      const bool with_unit = parse_axis_size(size, axes[at]);
      if (!axes[at].spatial()) continue;
      // "40,4,4nm" is ambiguous, because the unit may be meant for all three.
      if (with_units == !with_unit) {
        fail(ErrorKind::invalid_argument, "only some of the lengths have a unit");
      }
      with_units = with_unit;
    }
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument,
         "the voxel size '{:.80}' does not suit the axes ({}): {}. Write it as 2,0.5,0.5 in "
         "micrometres, or as z=2um,y=500nm,x=500nm.",
         text, format_axes(axes), error.what());
  }
}

bool has_size_for_each_axis(std::string_view text) {
  return comma_separated(text).find_first_of(",=") != std::string::npos;
}

std::optional<double> size_ratio(const Axis& a, const Axis& b) {
  const std::optional<double> units = unit_ratio(a.unit, b.unit);
  if (!(a.step > 0.0 && b.step > 0.0) || !units) return std::nullopt;
  return a.step.value_or(1) / b.step.value_or(1) * *units;
}

}  // namespace headrace
