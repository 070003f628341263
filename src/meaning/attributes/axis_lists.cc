#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "meaning/attributes/attribute_conventions.h"
#include "meaning/json_members.h"

namespace headrace {
namespace {

using Order = AxisListConvention::Order;

constexpr auto kAxisListConventions = std::to_array<AxisListConvention>({
    {"", "resolution", "units", "offset", "axes", Order::format},
    {"", "voxel_size", "units", "offset", "axis_names", Order::format},
    {.holder = "", .steps = "pixelResolution", .order = Order::x_first},
    {.holder = "pixelResolution", .steps = "dimensions", .units = "unit", .order = Order::x_first},
    {"transform", "scale", "units", "translate", "axes"},
    {.holder = "", .steps = "element_size_um", .implied_unit = "micrometer"},
});

// N5 Viewer states the voxel size of the full resolution, and beside it each level's factors.
constexpr const char* kDownsamplingFactors = "downsamplingFactors";

bool is_reversed(const AxisListConvention& convention, const Json& holder, Format format) {
  if (convention.order == Order::array) return string_member(holder, "ordering") == "F";
  return convention.order == Order::x_first || format == Format::n5;
}

// Returns the axis that each entry of a list is for. A list that does not have one entry for each
// axis is for the last axes that may be spatial. An entry without an axis gets -1.
std::vector<int> listed_axes(const AxisList& axes, std::size_t entries, bool reversed) {
  std::vector<int> listed;
  for (auto at = static_cast<int>(axes.size()); at-- > 0;) {
    if (entries == axes.size() || axes[at].type.empty() || axes[at].spatial()) listed.push_back(at);
  }
  listed.resize(entries, -1);
  if (!reversed) std::ranges::reverse(listed);
  return listed;
}

// Returns an entry of a list of `count` strings, or an empty string if there is no such list.
std::string string_at(const Json& holder, std::string_view key, std::size_t at, std::size_t count) {
  const Json* const list = list_member(holder, key);
  const bool valid = list != nullptr && list->size() == count && (*list)[at].is_string();
  return valid ? (*list)[at].get<std::string>() : "";
}

std::string unit_symbol(const std::string& name) {
  const Unit* const unit = find_unit(name);
  return unit != nullptr ? std::string(unit->symbol) : name;
}

}  // namespace

std::span<const AxisListConvention> axis_list_conventions() { return kAxisListConventions; }

bool read_axis_lists(const AxisListConvention& convention, const Json& attributes,
                     const ArrayFacts& array, Meaning& meaning) {
  const Json* const holder =
      convention.holder.empty() ? &attributes : find_member(attributes, convention.holder);
  if (holder == nullptr) return false;
  const std::vector<double> steps = numbers_in(find_member(*holder, convention.steps));
  const std::size_t count = steps.size();
  const std::size_t rank = meaning.axes.size();
  // Fiji gives three sizes even for a plane.
  if (count == 0 || (count > rank && convention.implied_unit.empty())) return false;
  const bool reversed = is_reversed(convention, *holder, array.format);
  const std::vector<int> all = listed_axes(meaning.axes, rank, reversed);
  for (std::size_t at = 0; at < rank; ++at) {
    Axis& axis = meaning.axes[all[at]];
    if (axis.name.empty()) axis.name = string_at(*holder, convention.names, at, rank);
    if (axis.type.empty()) axis.type = axis_type_of(axis.name);
  }
  const std::vector<double> origins = numbers_in(find_member(*holder, convention.origins));
  const std::vector<double> factors = numbers_in(find_member(attributes, kDownsamplingFactors));
  const std::vector<int> listed = listed_axes(meaning.axes, count, reversed);
  const bool has_units =
      !string_at(*holder, convention.units, reversed ? 0 : count - 1, count).empty();
  for (std::size_t at = 0; at < count; ++at) {
    if (listed[at] < 0) continue;
    std::string unit(convention.implied_unit);
    if (convention.units == "unit") unit = string_member(*holder, "unit");
    if (unit.empty()) unit = string_at(*holder, convention.units, at, count);
    // A list cannot leave an axis out, so it has a bare 1 there.
    if (steps[at] == 1 && unit.empty() && has_units) continue;
    const double factor =
        convention.order == Order::x_first && factors.size() == count ? factors[at] : 1;
    Axis& axis = meaning.axes[listed[at]];
    set_step(axis, steps[at] * factor, unit);
    if (!axis.step) continue;
    if (origins.size() == count) axis.origin = origins[at];
    if (factor != 1) axis.origin = steps[at] * (factor - 1) / 2;
  }
  return true;
}

void write_axis_lists(const AxisListConvention& convention, const Meaning& meaning,
                      const ArrayFacts& array, Json& attributes) {
  Json& holder = convention.holder.empty() ? attributes : attributes[convention.holder];
  AxisList axes = meaning.axes;
  const bool one_unit = convention.units != "units";
  if (one_unit)
    std::erase_if(axes, [](const Axis& axis) { return !axis.type.empty() && !axis.spatial(); });
  if (is_reversed(convention, holder, array.format)) std::ranges::reverse(axes);
  std::string common(convention.implied_unit);
  if (convention.units == "unit" && !axes.empty()) common = axes.front().unit;

  Json steps = Json::array();
  Json units = Json::array();
  Json origins = Json::array();
  Json names = Json::array();
  for (const Axis& axis : axes) {
    const double ratio = one_unit ? unit_ratio(axis.unit, common).value_or(1) : 1;
    steps.push_back(axis.step.value_or(1) * ratio);
    units.push_back(unit_symbol(axis.unit));
    origins.push_back(axis.origin);
    names.push_back(axis.name);
  }
  const auto set = [&](std::string_view key, Json list, bool needed) {
    // An attribute of this name that is no list, such as CF's "units", means something else.
    const bool is_list = list_member(holder, key) != nullptr;
    if (key.empty() || !(is_list || needed)) return;
    if (!is_list && holder.contains(key)) rename_to_original(holder, std::string(key));
    holder[key] = std::move(list);
  };
  set(convention.steps, std::move(steps), true);
  set(convention.origins, std::move(origins), std::ranges::any_of(axes, &Axis::origin));
  set(convention.names, std::move(names), false);
  if (!one_unit) {
    set(convention.units, std::move(units),
        std::ranges::any_of(axes, [](const Axis& axis) { return !axis.unit.empty(); }));
  } else if (!convention.units.empty()) {
    holder[convention.units] = unit_symbol(common);
  }
  if (convention.order == Order::x_first) attributes.erase(kDownsamplingFactors);
}

}  // namespace headrace
