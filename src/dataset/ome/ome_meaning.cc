#include "dataset/ome/ome_meaning.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/units.h"
#include "dataset/ome/ome_multiscales.h"

namespace headrace {
namespace {

// "omero" may describe only the first channels. The rest are added as blank ones, up to this many.
constexpr std::int64_t kMaxOmeroChannels = 1 << 16;

AxisList axes_of_level(const Json& entry, const Json& dataset, std::size_t rank) {
  AxisList axes = parse_multiscale_axes(entry);
  if (axes.empty() && find_member(entry, "axes") == nullptr && rank == kImpliedAxes.size()) {
    for (const char letter : kImpliedAxes) axes.push_back({.name = std::string(1, letter)});
  }
  if (axes.size() != rank) return AxisList(rank);
  const auto per_level = parse_level_transform(dataset, rank);
  const auto common = parse_level_transform(entry, rank);
  for (std::size_t at = 0; at < rank; ++at) {
    Axis& axis = axes[at];
    // The letters t, c, z, y and x outweigh a type that is misspelled.
    const bool goes_by_name =
        axis.type.empty() || (axis.name.size() == 1 && axis_type_of(axis.type) != axis.type);
    if (const std::string type = axis_type_of(axis.name); goes_by_name && !type.empty())
      axis.type = type;
    if (axis.type.empty()) axis.type = "other";
    axis.unit = unit_name(axis.unit);
    if (!per_level || !common || per_level->scale[at] * common->scale[at] == 0) continue;
    axis.step = per_level->scale[at] * common->scale[at];
    axis.origin = per_level->translation[at] * common->scale[at] + common->translation[at];
  }
  return axes;
}

// Some writers put the opacity after the colour.
std::string omero_color(const Json& channel) {
  const std::string text = string_member(channel, "color");
  return parse_color(text.substr(text.starts_with('#') ? 1 : 0, 6));
}

std::optional<Channel::Window> omero_window(const Json& channel) {
  const Json* const window = find_member(channel, "window");
  if (window == nullptr) return std::nullopt;
  const Json* const start = find_member(*window, "start");
  const Json* const end = find_member(*window, "end");
  if (start == nullptr || end == nullptr || !start->is_number() || !end->is_number()) return {};
  return Channel::Window{start->get<double>(), end->get<double>()};
}

std::vector<Channel> omero_channels(const Json& omero, const AxisList& axes, const Shape& shape) {
  const Json* const list = list_member(omero, "channels");
  const auto axis = std::ranges::find(axes, "channel", &Axis::type);
  const std::int64_t count = axis == axes.end() ? 1 : shape[axis - axes.begin()];
  if (list == nullptr || list->empty() || count > kMaxOmeroChannels) return {};
  std::vector<Channel> channels;
  for (const Json& channel : *list) {
    channels.push_back(
        {string_member(channel, "label"), omero_color(channel), omero_window(channel)});
  }
  channels.resize(static_cast<std::size_t>(count));
  return channels;
}

// Returns the colours of a label image, if it has one for each value from 1 to the highest.
std::vector<std::string> label_palette(const Json& label) {
  const Json* const colors = list_member(label, "colors");
  if (colors == nullptr || colors->empty()) return {};
  const auto is_byte = [](const Json& value) { return value.is_number_unsigned() && value <= 255; };
  std::vector<std::string> palette = {"000000"};
  for (const Json& color : *colors) {
    const Json* const value = find_member(color, "label-value");
    const Json* const rgba = list_member(color, "rgba");
    if (value == nullptr || !value->is_number_unsigned() || *value > colors->size() ||
        rgba == nullptr || rgba->size() < 3 || !std::ranges::all_of(*rgba, is_byte)) {
      return {};
    }
    const auto index = value->get<std::size_t>();
    palette.resize(std::max(palette.size(), index + 1));
    palette[index] = fmt::format("{:02X}{:02X}{:02X}", (*rgba)[0].get<int>(), (*rgba)[1].get<int>(),
                                 (*rgba)[2].get<int>());
  }
  return std::ranges::count(palette, "") > 0 ? std::vector<std::string>() : palette;
}

}  // namespace

std::optional<Meaning> read_ome_level(const Json& attributes, const std::string& path,
                                      const Shape& shape) {
  const Json& ome = ome_attributes(attributes);
  const Json* const entries = list_member(ome, "multiscales");
  if (entries == nullptr) return std::nullopt;
  for (const Json& entry : *entries) {
    const Json* const datasets = list_member(entry, "datasets");
    if (datasets == nullptr) continue;
    for (const Json& dataset : *datasets) {
      if (member_path("", stated_level_path(dataset)) != path) continue;
      Meaning meaning = {.name = string_member(entry, "name"),
                         .axes = axes_of_level(entry, dataset, shape.size())};
      // ome-zarr-py names an image after its group, which at the root is "/".
      if (meaning.name == "/") meaning.name.clear();
      if (const Json* omero = find_member(ome, "omero")) {
        if (meaning.name.empty()) meaning.name = string_member(*omero, "name");
        meaning.channels = omero_channels(*omero, meaning.axes, shape);
      }
      if (const Json* label = find_member(ome, "image-label")) {
        meaning.categories = true;
        meaning.palette = label_palette(*label);
      }
      return meaning;
    }
  }
  return std::nullopt;
}

}  // namespace headrace
