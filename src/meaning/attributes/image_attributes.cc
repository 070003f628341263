// The attributes in which headrace keeps what a TIFF file or an OME-Zarr image says about an array.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.h"
#include "headrace/error.h"
#include "meaning/attributes/attribute_conventions.h"
#include "meaning/json_members.h"

namespace headrace {
namespace {

constexpr const char* kAxisTags = "axistags";

// The attribute is JSON in a string, such as {"axes": [{"key": "z"}, {"key": "y"}, {"key": "x"}]}.
bool read_axis_tags(const Json& attributes, AxisList& axes) {
  const std::string text = string_member(attributes, kAxisTags);
  if (text.empty()) return false;
  Json tags;
  try {
    tags = parse_json(text);
  } catch (const Error&) {
    return false;
  }
  const Json* const list = list_member(tags, "axes");
  if (list == nullptr || list->size() != axes.size()) return false;
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (!axes[at].type.empty()) continue;
    axes[at].name = string_member((*list)[at], "key");
    axes[at].type = axis_type_of(axes[at].name);
  }
  return true;
}

Channel channel_from_json(const Json& entry) {
  Channel channel = {string_member(entry, "name"), parse_color(string_member(entry, "color"))};
  const std::vector<double> window = numbers_in(find_member(entry, "window"));
  if (window.size() == 2) channel.window = {window[0], window[1]};
  return channel;
}

Json channel_to_json(const Channel& channel) {
  Json entry = Json::object();
  if (!channel.name.empty()) entry["name"] = channel.name;
  if (!channel.color.empty()) entry["color"] = channel.color;
  if (channel.window) entry["window"] = {channel.window->start, channel.window->end};
  return entry;
}

// Sets the attribute, or removes it if `value` is empty. One that `was_ours` denies to be in this
// convention is neither removed nor overwritten, but renamed.
void replace_attribute(Json& attributes, const char* key, bool was_ours, Json value) {
  const bool is_empty = value.is_string() ? value.get<std::string>().empty() : value.empty();
  if (is_empty && was_ours) attributes.erase(key);
  if (is_empty) return;
  if (!was_ours && attributes.contains(key)) rename_to_original(attributes, key);
  attributes[key] = std::move(value);
}

// Whether the attribute is an object whose members each have this number.
bool is_by_axis(const Json& attributes, const char* key, const char* number) {
  const Json* const object = find_member(attributes, key);
  return object != nullptr && object->is_object() &&
         std::ranges::all_of(
             *object, [&](const Json& entry) { return number_member(entry, number).has_value(); });
}

}  // namespace

bool read_named_axes(const Json& attributes, Meaning& meaning) {
  const bool has_tags = read_axis_tags(attributes, meaning.axes);
  const bool has_sizes = is_by_axis(attributes, "voxel_size", "size");
  const bool has_positions = is_by_axis(attributes, "position", "value");
  for (Axis& axis : meaning.axes) {
    if (const Json* size = has_sizes ? find_member(attributes["voxel_size"], axis.name) : nullptr) {
      set_step(axis, number_member(*size, "size").value_or(0), string_member(*size, "unit"));
    }
    const Json* const position =
        has_positions ? find_member(attributes["position"], axis.name) : nullptr;
    if (position == nullptr || axis.type == "channel") continue;
    const std::string unit = unit_name(string_member(*position, "unit"));
    if (!axis.step) axis.unit = unit;
    axis.origin = number_member(*position, "value").value_or(0) *
                  unit_ratio(unit, axis.unit).value_or(unit.empty() ? 1 : 0);
  }
  return has_tags || has_sizes || has_positions;
}

void write_named_axes(const Meaning& meaning, Json& attributes) {
  Json sizes;
  Json positions;
  for (const Axis& axis : meaning.axes) {
    const auto entry = [&](const char* key, double number) {
      return axis.unit.empty() ? Json{{key, number}} : Json{{key, number}, {"unit", axis.unit}};
    };
    if (axis.name.empty()) continue;
    if (axis.step) sizes[axis.name] = entry("size", *axis.step);
    if (axis.origin != 0) positions[axis.name] = entry("value", axis.origin);
  }
  replace_attribute(attributes, "voxel_size", is_by_axis(attributes, "voxel_size", "size"), sizes);
  replace_attribute(attributes, "position", is_by_axis(attributes, "position", "value"), positions);
  // The dimension names hold what it said.
  attributes.erase(kAxisTags);
}

void read_image_attributes(const Json& attributes, const ArrayFacts& array, Meaning& meaning) {
  meaning.name = string_member(attributes, "name");
  const std::optional<std::size_t> axis = channel_axis(meaning.axes);
  if (const Json* list = list_member(attributes, "channels");
      list != nullptr && std::ssize(*list) == (axis ? array.shape[*axis] : 1)) {
    for (const Json& entry : *list) {
      meaning.channels.push_back(entry.is_string() ? Channel{entry.get<std::string>()}
                                                   : channel_from_json(entry));
    }
  }
  if (const Json* list = list_member(attributes, "palette")) {
    for (const Json& entry : *list) {
      meaning.palette.push_back(entry.is_string() ? parse_color(entry.get<std::string>()) : "");
    }
    if (std::ranges::count(meaning.palette, "") > 0) meaning.palette.clear();
  }
  const Json* const categorical = find_member(attributes, "categorical");
  meaning.categories |=
      !meaning.palette.empty() || (categorical != nullptr && *categorical == true);
}

void write_image_attributes(const Meaning& meaning, const Meaning& before, Json& attributes) {
  if (meaning.name != before.name) {
    replace_attribute(attributes, "name", !before.name.empty(), meaning.name);
  }
  if (meaning.channels != before.channels) {
    Json list;
    for (const Channel& channel : meaning.channels) list.push_back(channel_to_json(channel));
    replace_attribute(attributes, "channels", !before.channels.empty(), std::move(list));
  }
  if (meaning.palette != before.palette) {
    replace_attribute(attributes, "palette", !before.palette.empty(), meaning.palette);
  }
  if (meaning.categories && !before.categories && meaning.palette.empty()) {
    replace_attribute(attributes, "categorical", /*was_ours=*/false, true);
  }
}

}  // namespace headrace
