#include "dataset/parent_meaning.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "codec/numbers.h"
#include "dataset/ome/ome_parent.h"
#include "format/open_node.h"
#include "kernel/halve.h"
#include "meaning/conventions.h"
#include "node/open.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// A longer coordinate variable is judged by this many of its values, which bounds the memory.
constexpr std::int64_t kMaxCoordinates = 16384;
// Coordinates count as evenly spaced if none is off by more than this part of a step. That allows
// for the rounding of float32.
constexpr double kSpacingTolerance = 0.01;

// The user did not name the parent or its other members, so it is no error if they are absent,
// forbidden or damaged.
std::optional<Node> try_open(const Location& location, Call& call) {
  try {
    Node node = open_node(location, call);
    return node.exists() ? std::optional(std::move(node)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    return std::nullopt;
  }
}

// In an N5 pyramid, the group may state the voxel size, and each level its factors.
void merge_n5_group(const Metadata& array, const GroupMetadata& group, Meaning& meaning) {
  if (std::ranges::any_of(meaning.axes, [](const Axis& axis) { return axis.step.has_value(); }))
    return;
  meaning.axes = read_meaning(parse_json(group.attributes), array.dims, facts_of(array)).axes;
  const Json attributes = parse_json(array.attributes);
  const std::vector<double> factors = numbers_in(find_member(attributes, "downsamplingFactors"));
  for (std::size_t at = 0; at < factors.size() && factors.size() == meaning.axes.size(); ++at) {
    Axis& axis = meaning.axes[factors.size() - 1 - at];
    if (!axis.step) continue;
    axis.origin += *axis.step * (factors[at] - 1) / 2;
    *axis.step *= factors[at];
  }
}

// Reads every `stride`-th value of a coordinate variable.
std::vector<double> read_coordinates(const Array& variable, std::int64_t stride, const Call& call) {
  const Selection selection = {Slice{.step = stride}};
  const Shape shape = variable.selected_shape(selection);
  const DataType type = variable.type();
  std::vector<std::byte> stored(shape[0] * type.size);
  // With a limit of its own, the read cannot wait for memory that this call holds.
  RunOptions run;
  run.memory = call.memory_limit();
  variable.read(selection, {stored.data(), type, shape}, run);
  std::vector<double> values(shape[0]);
  cast_numbers({type.kind, type.size}, stored.data(), kDouble, values.data(), values.size());
  return values;
}

// Gives the axis the step and the origin of its coordinate variable. Returns false if there is such
// a variable and its values are not evenly spaced numbers.
bool merge_coordinate(const Location& group, std::int64_t extent, Axis& axis, Call& call) {
  if (!is_member_name(axis.name) || axis.type == "channel" || extent < 2) return true;
  const Location location = location_below(group, axis.name);
  const std::optional<Node> node = try_open(location, call);
  if (!node || !node->metadata || node->metadata->grid.shape.to_shape() != Shape{extent})
    return true;
  if (!can_halve(node->metadata->type)) return false;

  const Packing packing = read_meaning(*node->metadata).packing;
  const std::size_t since = packing.units.find(" since ");
  const std::string letter =
      lowercase(string_member(parse_json(node->metadata->attributes), "axis"));
  if (axis.type.empty() && since != std::string::npos) axis.type = "time";
  if (axis.type.empty() && (letter == "x" || letter == "y")) axis.type = "space";

  const std::int64_t stride = ceil_div(extent, kMaxCoordinates);
  const std::vector<double> values = read_coordinates(open_array(location, call), stride, call);
  const double step = (values.back() - values.front()) / static_cast<double>(values.size() - 1);
  for (std::size_t at = 0; at < values.size(); ++at) {
    const double error = values[at] - values.front() - step * static_cast<double>(at);
    if (!(std::abs(error) <= kSpacingTolerance * std::abs(step))) return false;
  }
  // A unit of length does not make an axis such as "wavelength" spatial.
  const std::string type = axis.type;
  set_step(axis, step * packing.scale / static_cast<double>(stride),
           packing.units.substr(0, since));
  axis.type = type;
  if (axis.step) axis.origin = values.front() * packing.scale + packing.offset;
  return true;
}

// Returns the coordinate system of CF's grid mapping variable, if the array names one.
std::string read_grid_mapping(const Location& group, const Metadata& array, Call& call) {
  const std::string mapping = string_member(parse_json(array.attributes), "grid_mapping");
  // The long form is like "crs: x y".
  const std::string_view name = trim(split(mapping, ':').front());
  const auto node =
      is_member_name(name) ? try_open(location_below(group, name), call) : std::nullopt;
  if (!node || !node->metadata) return {};
  const Json attributes = parse_json(node->metadata->attributes);
  const std::string wkt = string_member(attributes, "crs_wkt");
  return wkt.empty() ? string_member(attributes, "spatial_ref") : wkt;
}

void merge_dataset(const Location& group, const Metadata& array, bool all_coordinates,
                   Meaning& meaning, WarningSet& warnings, Call& call) {
  merge_variable_fill(array, meaning);
  const std::string crs = read_grid_mapping(group, array, call);
  if (!crs.empty()) meaning.crs = crs;
  const auto map = crs.empty() ? std::nullopt : map_axes(meaning.axes);
  for (std::size_t at = 0; at < meaning.axes.size(); ++at) {
    Axis& axis = meaning.axes[at];
    const bool on_map = map && std::ranges::count(*map, at) > 0;
    if (!(all_coordinates || on_map)) continue;
    if (!merge_coordinate(group, array.grid.shape[static_cast<int>(at)], axis, call)) {
      warnings.add("", fmt::format("the coordinates of {:.40} are not evenly spaced numbers, so "
                                   "they are left out",
                                   axis.name));
    }
    // The coordinate system has the unit.
    if (on_map && !all_coordinates) axis.unit.clear();
  }
}

}  // namespace

Array with_context(const Array& view, decltype(ViewContext::read) read) {
  auto state = std::make_shared<Array::State>(view.state());
  state->context = std::make_shared<ViewContext>(ViewContext{std::move(read)});
  return Array(std::move(state));
}

void merge_level(Meaning level, Meaning& meaning) {
  if (!level.name.empty() && level.name != "image") meaning.name = level.name;
  if (!level.channels.empty()) meaning.channels = std::move(level.channels);
  if (!level.palette.empty()) meaning.palette = std::move(level.palette);
  meaning.categories |= level.categories;
  for (std::size_t at = 0; at < level.axes.size(); ++at) {
    Axis& axis = level.axes[at];
    // OME-Zarr requires a scale, so a bare 1 says nothing.
    if (axis.type == "channel" || (axis.step == 1.0 && axis.unit.empty() && axis.origin == 0)) {
      axis.step.reset();
    }
    const bool is_mirrored = meaning.axes[at].step.value_or(1) < 0 || meaning.axes[at].shear != 0;
    if (!is_mirrored) meaning.axes[at] = std::move(axis);
  }
}

void merge_variable_fill(const Metadata& variable, Meaning& meaning) {
  if (variable.format != Format::zarr2 || !variable.fill_stated) return;
  std::erase(meaning.missing, variable.fill);
  meaning.missing.insert(meaning.missing.begin(), variable.fill);
}

MeaningInContext read_meaning_in_context(const Array& array, bool all_coordinates,
                                         WarningSet& warnings, Call& call) {
  const Metadata& metadata = array.state().metadata;
  if (const auto& context = array.state().context)
    return context->read(all_coordinates, warnings, call);
  MeaningInContext result = {read_meaning(metadata)};
  const std::optional<Parent> parent = parent_of(array.location());
  // These are the roots of their stores, so asking for a parent would be a waste of requests.
  if (!parent || metadata.view || metadata.format == Format::tiff ||
      metadata.format == Format::npy || lowercase(parent->name).ends_with(".zarr") ||
      lowercase(parent->name).ends_with(".n5")) {
    return result;
  }
  if (std::optional<Meaning> level = read_level_meaning(array, call)) {
    merge_level(std::move(*level), result.meaning);
    return result;
  }
  const bool is_named = std::ranges::count(result.meaning.axes, "", &Axis::name) == 0;
  if (!is_named && metadata.format != Format::n5) return result;
  const std::optional<Node> node = try_open(parent->location, call);
  if (!node || !node->group) return result;
  if (metadata.format == Format::n5) {
    merge_n5_group(metadata, *node->group, result.meaning);
  } else {
    result.is_variable = true;
    merge_dataset(parent->location, metadata, all_coordinates, result.meaning, warnings, call);
  }
  return result;
}

Meaning read_meaning(const Array& array, Call& call) {
  WarningSet ignored;
  return read_meaning_in_context(array, /*all_coordinates=*/false, ignored, call).meaning;
}

}  // namespace headrace
