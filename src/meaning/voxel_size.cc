#include "meaning/voxel_size.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/strings.h"

namespace headrace {
namespace {

struct VoxelUnit {
  std::string_view spellings;  // Separated by spaces. The first is OME-Zarr's name.
  double metres = 0;           // Zero for a unit of time.

  std::string name() const { return std::string(spellings.substr(0, spellings.find(' '))); }
};

constexpr auto kVoxelUnits = std::to_array<VoxelUnit>({
    {"picometer picometre pm", 1e-12},
    {"angstrom \xC3\x85 A", 1e-10},
    {"nanometer nanometre nm", 1e-9},
    {"micrometer micrometre micron um \xC2\xB5m \xCE\xBCm", 1e-6},
    {"millimeter millimetre mm", 1e-3},
    {"centimeter centimetre cm", 1e-2},
    {"inch in", 0.0254},
    {"meter metre m", 1},
    {"kilometer kilometre km", 1e3},
    {"nanosecond ns"},
    {"microsecond us \xC2\xB5s \xCE\xBCs"},
    {"millisecond ms"},
    {"second sec s"},
    {"minute min"},
    {"hour h"},
    {"day d"},
});

const VoxelUnit* find_voxel_unit(std::string_view text) {
  // Strips a plural, but not from an abbreviation such as "ms".
  if (text.size() > 3 && text.ends_with('s')) text.remove_suffix(1);
  for (const VoxelUnit& unit : kVoxelUnits) {
    if (std::ranges::count(split(unit.spellings, ' '), text) > 0) return &unit;
  }
  return nullptr;
}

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
  const VoxelUnit* const unit = find_voxel_unit(unit_text);
  const bool is_time = axis.type == "time";
  if (!unit_text.empty() && (unit == nullptr || (unit->metres > 0 ? !axis.spatial() : !is_time))) {
    fail(ErrorKind::invalid_argument, "'{:.40}' is no unit for the axis {:.40}", unit_text,
         axis.name);
  }
  // The size was most likely meant for z, and the user has mistaken the axis.
  if (axis.type == "channel" && size != 1) {
    fail(ErrorKind::invalid_argument, "the axis {:.40} holds channels, which have no size",
         axis.name);
  }
  axis.step = size;
  if (unit != nullptr) {
    axis.unit = unit->name();
  } else if (axis.spatial()) {
    axis.unit = "micrometer";
  } else {
    axis.unit = is_time ? "second" : "";
  }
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

// Sets the axis's size and unit from two attributes. Ignores those that are absent or invalid.
void set_size_from_attributes(const Json* size, const Json* unit, Axis& axis) {
  if (size == nullptr || !size->is_number() || !is_voxel_size(size->get<double>())) return;
  if (!axis.spatial() && axis.type != "time") return;
  axis.step = size->get<double>();
  if (unit == nullptr || !unit->is_string()) return;
  const auto& unit_text = unit->get_ref<const std::string&>();
  const VoxelUnit* const known = find_voxel_unit(unit_text);
  if (known != nullptr) {
    axis.unit = known->name();
  } else {
    axis.unit = unit_text.starts_with("pixel") ? "" : unit_text;
  }
}

}  // namespace

void apply_voxel_size(std::string_view text, AxisList& axes) {
  if (trim(text).empty()) return;
  try {
    std::optional<bool> with_units;
    for (const auto& [at, size] : sizes_by_axis(text, axes)) {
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

void read_voxel_size(const Metadata& array, const std::vector<int>& kept_axes, AxisList& axes) {
  const Json attributes = parse_json(array.attributes);
  const auto get = [](const Json* object, std::string_view key) {
    return object != nullptr ? find_member(*object, key) : nullptr;
  };
  const auto rank = static_cast<std::size_t>(array.grid.rank());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    const auto source_axis = static_cast<std::size_t>(kept_axes[at]);
    const auto item = [&](const Json* list, std::size_t index) {
      return list != nullptr && list->is_array() && list->size() == rank ? &(*list)[index]
                                                                         : nullptr;
    };
    if (array.format == Format::n5) {
      // Both of N5's conventions list the axes backwards.
      const Json* const viewer = get(&attributes, "pixelResolution");
      set_size_from_attributes(item(get(viewer, "dimensions"), rank - 1 - source_axis),
                               get(viewer, "unit"), axes[at]);
      set_size_from_attributes(item(get(&attributes, "resolution"), rank - 1 - source_axis),
                               item(get(&attributes, "units"), rank - 1 - source_axis), axes[at]);
    }
    // Fiji and ilastik write this attribute in HDF5.
    const Json micrometer = "micrometer";
    if (axes[at].spatial()) {
      set_size_from_attributes(item(get(&attributes, "element_size_um"), source_axis), &micrometer,
                               axes[at]);
    }
    // The TIFF reader produces this attribute.
    const Json* const stated = get(get(&attributes, "voxel_size"), axes[at].name);
    set_size_from_attributes(get(stated, "size"), get(stated, "unit"), axes[at]);
  }
}

std::optional<double> size_ratio(const Axis& a, const Axis& b) {
  if (!(a.step > 0.0 && b.step > 0.0)) return std::nullopt;
  const double ratio = a.step.value_or(1) / b.step.value_or(1);
  if (a.unit == b.unit) return ratio;
  const VoxelUnit* const first = find_voxel_unit(a.unit);
  const VoxelUnit* const second = find_voxel_unit(b.unit);
  if (first == nullptr || second == nullptr || first->metres * second->metres == 0) {
    return std::nullopt;
  }
  return ratio * first->metres / second->metres;
}

}  // namespace headrace
