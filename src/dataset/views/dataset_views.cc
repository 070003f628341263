#include "dataset/views/dataset_views.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/units.h"
#include "dataset/views/array_views.h"
#include "engine/selected_region.h"
#include "meaning/cf_time.h"
#include "meaning/conventions.h"

namespace headrace {
namespace {

using Item = Selection::value_type;

// Whether the level's steps and origins are in the same space as those of the full resolution.
// Labels are often written with a bare scale of one, whatever their image has.
bool is_placed_alike(const Variable& level, const Axis& own, const Axis& full) {
  return own.step && full.step && own.unit == full.unit &&
         (level.role == Variable::Role::level || !own.unit.empty());
}

// Returns what covers the same place in a level as `item` does in the full resolution.
Item item_for_level(const Item& item, const Variable& level, int axis, const Variable& full,
                    int full_axis) {
  // Keeps rounding from moving an edge that lies exactly between two voxels.
  constexpr double kEdgeTolerance = 1e-6;
  const AxisRange range = resolve({item}, {full.array.shape()[full_axis]}).front();
  const std::int64_t extent = level.array.shape()[axis];
  const Axis& own = level.meaning.axes[axis];
  const Axis& reference = full.meaning.axes[full_axis];
  const double factor = downsampling_factor(level, axis, full, full_axis);
  // Downsampling moves the origin by less than half a step, so more than that is a crop.
  const double shift = is_placed_alike(level, own, reference)
                           ? std::round((own.origin - reference.origin) / own.step.value_or(1))
                           : 0;
  const auto index_at = [&](double position) {
    return static_cast<std::int64_t>(
        std::clamp(std::floor(position / factor + kEdgeTolerance) - shift, 0.0,
                   std::max(static_cast<double>(extent - 1), 0.0)));
  };
  const std::int64_t first = index_at(static_cast<double>(range.start));
  if (range.dropped) return first;
  if (range.count == 0) return Slice{0, 0};
  const auto end = static_cast<double>(range.start + (range.count - 1) * range.step + 1);
  return Slice{first, index_at(end - 2 * kEdgeTolerance * factor) + 1, range.step};
}

// The axes by their real names, of which each is there at most once.
std::map<std::string, Item> selected_axes(const OpenDataset& dataset,
                                          const DatasetChanges& changes) {
  NamedSelection given = changes.by_name;
  const Variable* const main = dataset.main_variable();
  const Selection by_position =
      without_ellipsis(changes.by_position, main != nullptr ? main->meaning.axes.size() : 0);
  for (std::size_t axis = 0; axis < by_position.size(); ++axis) {
    const auto* const slice = std::get_if<Slice>(&by_position[axis]);
    if (slice == nullptr || slice->start || slice->stop || slice->step != 1)
      given.emplace_back(std::to_string(axis), by_position[axis]);
  }
  std::map<std::string, Item> items;
  for (const auto& [name, item] : given) {
    if (!items.emplace(dataset.require_axis_name(name), item).second)
      fail(ErrorKind::invalid_argument, "the axis '{:.80}' is selected twice", name);
  }
  return items;
}

// As in xarray, an index that a selection turns into a scalar is still a coordinate.
void name_scalar_coordinate(const std::string& axis, Variable& variable) {
  variable.array = with_attributes(variable.array, [&](Json& attributes) {
    const std::string listed = string_member(attributes, "coordinates");
    if (std::ranges::count(split(listed, ' '), axis) > 0) return;
    attributes["coordinates"] = listed.empty() ? axis : listed + " " + axis;
  });
}

void select_variables(const std::map<std::string, Item>& items, OpenDataset& dataset) {
  const std::map<std::string, Variable> before = dataset.variables;
  for (auto& [path, own] : dataset.variables) {
    Selection selection(own.meaning.axes.size());
    std::vector<std::string> scalars;
    bool selects = false;
    for (const auto& [name, item] : items) {
      const Variable* const full = own.is_of_image() ? &before.at(own.full_resolution) : nullptr;
      const std::optional<int> full_axis = full != nullptr ? full->axis(name) : std::nullopt;
      for (int axis = 0; axis < std::ssize(selection); ++axis) {
        if (own.meaning.axes[axis].name != name && own.axis(name) != axis) continue;
        selection[axis] = full_axis ? item_for_level(item, own, axis, *full, *full_axis) : item;
        selects = true;
        const auto index = before.find(member_path(parent_path(path), name));
        if (std::holds_alternative<std::int64_t>(item) && index != before.end() &&
            index->second.role == Variable::Role::index && !own.is_coordinate()) {
          scalars.push_back(name);
        }
      }
    }
    if (!selects) continue;
    try {
      own.meaning = selected_meaning(std::move(own.meaning), own.array.shape(), selection);
    } catch (const Error& error) {
      rethrow_with_name(own.name(), error);
    }
    own.array = select_array(own.array, selection);
    for (const std::string& name : scalars) name_scalar_coordinate(name, own);
  }
}

// A fill value that only xarray takes for a missing value is no reason to turn integers into
// floats.
bool is_packed(const Variable& variable) {
  const Metadata& metadata = variable.array.state().metadata;
  const ValueEncoding stated = encoding_of(metadata, read_meaning(metadata));
  return stated.is_scaled() ||
         ((stated.packing.is_unsigned || !stated.markers().empty()) && !variable.is_coordinate());
}

bool holds_quantities(const Variable& variable) {
  return is_convertible(variable.array.type(), DataType::parse("f8")) &&
         variable.role != Variable::Role::label && !variable.meaning.categories &&
         !TimeUnits::parse(variable.meaning.packing);
}

}  // namespace

double downsampling_factor(const Variable& level, int axis, const Variable& full, int full_axis) {
  const Axis& own = level.meaning.axes[axis];
  const Axis& reference = full.meaning.axes[full_axis];
  if (is_placed_alike(level, own, reference))
    return own.step.value_or(1) / reference.step.value_or(1);
  return static_cast<double>(std::max<std::int64_t>(full.array.shape()[full_axis], 1)) /
         static_cast<double>(std::max<std::int64_t>(level.array.shape()[axis], 1));
}

Group change_dataset(const Group& group, const DatasetChanges& changes, Call& call) {
  OpenDataset dataset(group, changes.filter, OpenDataset::Detail::all, call);
  const std::map<std::string, Item> items = selected_axes(dataset, changes);
  if (!items.empty() || changes.cast_type) dataset.require_independent_arrays();
  select_variables(items, dataset);
  for (auto& [path, own] : dataset.variables) {
    call.check();
    if (!holds_quantities(own) || dataset.is_derived(path)) continue;
    if (changes.unpack && is_packed(own)) {
      own.array = unpack_array(own.array, own.meaning,
                               own.is_coordinate() ? std::nullopt : changes.unpacked_type);
    }
    if (changes.cast_type && !own.is_coordinate() && own.array.type() != changes.cast_type)
      own.array = cast_array(own.array, *changes.cast_type);
  }
  std::set<std::string> axes;
  for (const auto& [name, item] : items) axes.insert(name);
  const std::string name = dataset.name();
  return std::move(dataset).to_view(name, axes, call);
}

}  // namespace headrace
