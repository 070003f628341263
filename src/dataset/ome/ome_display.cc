#include "dataset/ome/ome_display.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "dataset/ome/ome_multiscales.h"

namespace headrace {
namespace {

// An opacity is no light, so showing it beside the colours would tint the picture.
constexpr std::string_view kAlphaChannel = "alpha";

// The first word of each entry is a colour. The others are dyes that are usually shown in it.
constexpr auto kDyeColors = std::to_array<std::string_view>({
    "0000FF dapi hoechst",
    "00FFFF cfp",
    "00FF00 gfp fitc",
    "FFFF00 yfp",
    "FF0000 rfp mcherry tritc cy3",
    "FF00FF cy5",
});

std::string default_color(const std::string& name, std::size_t index, std::size_t count) {
  if (std::string named = parse_color(name); !named.empty()) return named;
  for (const std::string_view entry : kDyeColors) {
    const std::vector<std::string_view> words = split(entry, ' ');
    const auto is_in_name = [&](auto dye) {
      return lowercase(name).find(dye) != std::string::npos;
    };
    if (std::any_of(words.begin() + 1, words.end(), is_in_name)) return std::string(words.front());
  }
  if (count == 1 || name == kAlphaChannel) return "FFFFFF";
  // People who cannot tell red from green can tell these two apart.
  if (count == 2) return index == 0 ? "00FF00" : "FF00FF";
  constexpr std::array kCycle = {"FF0000", "00FF00", "0000FF", "FF00FF", "00FFFF", "FFFF00"};
  return kCycle[index % kCycle.size()];
}

}  // namespace

void write_omero(const Meaning& meaning, Json& omero) {
  const std::size_t count = meaning.channels.size();
  if (list_member(omero, "channels") == nullptr || omero["channels"].size() != count) {
    omero["channels"] = Json::array();
  }
  for (std::size_t at = 0; at < count; ++at) {
    const Channel& channel = meaning.channels[at];
    Json& entry = omero["channels"][at];
    if (!entry.is_object()) entry = {{"active", channel.name != kAlphaChannel}};
    if (!channel.name.empty()) entry["label"] = channel.name;
    if (!channel.color.empty()) entry["color"] = channel.color;
    entry.emplace("label", fmt::format("Channel {}", at));
    entry.emplace("color", default_color(channel.name, at, count));
    if (!channel.window) continue;
    entry["window"] = {{"start", channel.window->start}, {"end", channel.window->end}};
  }
}

void write_image_label(const Meaning& meaning, Json& image_label) {
  for (std::size_t value = 0; value < meaning.palette.size(); ++value) {
    const unsigned long rgb = std::stoul(meaning.palette[value], nullptr, 16);
    image_label["colors"].push_back(
        {{"label-value", value}, {"rgba", {rgb >> 16, rgb >> 8 & 0xFF, rgb & 0xFF, 0xFF}}});
  }
}

void name_image_channels(const std::vector<std::string>& names, DatasetModel& dataset) {
  if (names.empty()) return;
  bool named_any = false;
  for (auto& [path, group] : dataset.groups) {
    if (group.role != GroupModel::Role::image) continue;
    Json attributes = parse_json(group.attributes);
    Json& ome = attributes.contains("ome") ? attributes["ome"] : attributes;
    const Json& entry = ome["multiscales"][0];
    const std::vector<std::string> levels = level_paths(entry, path);
    const auto full = levels.empty() ? dataset.arrays.end() : dataset.arrays.find(levels.front());
    Meaning meaning = {.axes = parse_multiscale_axes(entry)};
    if (full == dataset.arrays.end() || full->second.shape.size() != meaning.axes.size()) continue;
    try {
      name_channels(meaning, full->second.shape, names);
    } catch (const Error& error) {
      rethrow_with_name(dataset.name(path), error);
    }
    if (!ome["omero"].is_object()) ome["omero"] = Json::object();
    write_omero(meaning, ome["omero"]);
    group.attributes = attributes_text(attributes);
    named_any = true;
  }
  if (!named_any) {
    fail(ErrorKind::invalid_argument, "{}: has no OME-Zarr image whose channels could be named",
         dataset.source);
  }
}

}  // namespace headrace
