#include "dataset/ome/ome_windows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "dataset/image/contrast.h"
#include "dataset/ome/ome_multiscales.h"
#include "engine/sample.h"
#include "kernel/halve.h"
#include "meaning/conventions.h"

namespace headrace {
namespace {

constexpr std::array kWindowKeys = {"min", "max", "start", "end"};

// The list of channels in "omero", or null.
const Json* omero_channels(const Json& attributes) {
  const Json* const omero = find_member(ome_attributes(attributes), "omero");
  return omero != nullptr ? list_member(*omero, "channels") : nullptr;
}

Json* omero_channels(Json& attributes) {
  return const_cast<Json*>(omero_channels(std::as_const(attributes)));
}

std::optional<double> window_bound(const Json& channel, const char* key) {
  const Json* const window = find_member(channel, "window");
  const Json* const bound = window != nullptr ? find_member(*window, key) : nullptr;
  return bound != nullptr && bound->is_number() ? std::optional(bound->get<double>())
                                                : std::nullopt;
}

// Whether the channels are a photograph's, whose colours a window for each would distort. They are
// then red, green and blue, and have no names of their own, as dyes would.
bool is_8_bit_rgb(const Json& channels, const DataType& type) {
  constexpr auto kPrimaries = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"red", "ff0000"}, {"green", "00ff00"}, {"blue", "0000ff"}});
  const auto is_primary = [](const auto& primary, const Json& channel) {
    const std::string label = lowercase(string_member(channel, "label"));
    return lowercase(string_member(channel, "color")) == primary.second &&
           (primary.first.starts_with(label) || label.starts_with("channel"));
  };
  return type.name() == "uint8" && (channels.size() == 3 || channels.size() == 4) &&
         std::equal(kPrimaries.begin(), kPrimaries.end(), channels.begin(), is_primary);
}

// Returns the window for a channel that states none of it.
ChannelRange window_for(ChannelRange range, const DataType& type, bool is_rgb) {
  using enum DataType::Kind;
  if (type.kind == boolean) return {0, 1, 0, 1};
  if (is_rgb) return {0, 255, 0, 255};
  // A viewer divides by the window's width.
  if (range.start == range.end) {
    range.start = std::min(range.start, 0.0);
    range.end = range.end > 0 || range.start < 0 ? std::max(range.end, 0.0) : 1;
  }
  // `min` and `max` bound a viewer's sliders. The type's range certainly holds all values, but
  // beyond 16 bits it would make them useless.
  if (type.kind != floating && type.size <= 2) {
    const double values = type.size == 1 ? 0x1p8 : 0x1p16;
    range.min = type.kind == signed_integer ? -values / 2 : 0;
    range.max = range.min + values - 1;
  }
  return range;
}

Json bound_to_json(double bound) {
  const bool whole = std::abs(bound) < 0x1p53 && bound == std::trunc(bound);
  return whole ? Json(static_cast<std::int64_t>(bound)) : Json(bound);
}

void complete_window(Json& channel, const ChannelRange& chosen) {
  const double start = window_bound(channel, "start").value_or(chosen.start);
  const double end = window_bound(channel, "end").value_or(chosen.end);
  const std::array bounds = {std::min({chosen.min, start, end}), std::max({chosen.max, start, end}),
                             start, end};
  if (!channel["window"].is_object()) channel["window"] = Json::object();
  for (std::size_t at = 0; at < bounds.size(); ++at) {
    if (window_bound(channel, kWindowKeys[at])) continue;
    channel["window"][kWindowKeys[at]] = bound_to_json(bounds[at]);
  }
}

}  // namespace

std::optional<IncompleteWindows> find_incomplete_windows(const Json& attributes,
                                                         const std::string& path) {
  const Json* const channels = omero_channels(attributes);
  const Json* const multiscales = list_member(ome_attributes(attributes), "multiscales");
  if (channels == nullptr || multiscales == nullptr || multiscales->empty() ||
      list_member(multiscales->front(), "datasets") == nullptr) {
    return std::nullopt;
  }
  const std::vector<std::string> levels = level_paths(multiscales->front(), path);
  if (levels.empty()) return std::nullopt;
  IncompleteWindows image = {levels.front(), levels.back()};
  const AxisList axes = parse_multiscale_axes(multiscales->front());
  if (const auto found = std::ranges::find(axes, "channel", &Axis::type); found != axes.end()) {
    image.channel_axis = found - axes.begin();
  }
  for (std::size_t at = 0; at < channels->size(); ++at) {
    const Json& channel = (*channels)[at];
    const auto is_stated = [&](const char* key) { return window_bound(channel, key).has_value(); };
    if (channel.is_object() && !std::ranges::all_of(kWindowKeys, is_stated)) {
      image.channels.push_back(at);
    }
  }
  return image.channels.empty() ? std::nullopt : std::optional(image);
}

// A few chunks of the first level show the true range of the values, but may miss the specimen. The
// last level shows all of the image, but averaging has narrowed its range. So this takes both.
ChannelRange measure_channel(const IncompleteWindows& image, std::size_t channel,
                             const ArrayRegion& finest, const ArrayRegion& coarsest,
                             JobGroup& jobs) {
  std::optional<ChannelRange> range;
  for (ArrayRegion level : {finest, coarsest}) {
    if (level.count.rank() == 0 || !can_halve(level.metadata->type)) break;
    if (image.channel_axis && std::cmp_less(*image.channel_axis, level.count.rank())) {
      const auto axis = static_cast<int>(*image.channel_axis);
      level.window.start[axis] = static_cast<std::int64_t>(channel);
      level.count[axis] = std::cmp_less(channel, level.count[axis]) ? 1 : 0;
    }
    const Sample sample = sample_region(level, read_meaning(*level.metadata).missing, jobs);
    if (!sample.values.empty()) {
      const auto [min, max] = std::ranges::minmax(sample.values);
      const auto [low, high] = Contrast::from_values(sample.values);
      const ChannelRange before = range.value_or(ChannelRange{min, max, low, high});
      range = {std::min(min, before.min), std::max(max, before.max), std::min(low, before.start),
               std::max(high, before.end)};
    }
    if (sample.from_all_chunks || image.finest == image.coarsest) break;
  }
  return range.value_or(ChannelRange());
}

void complete_windows(Json& attributes, const IncompleteWindows& image,
                      std::span<const ChannelRange> ranges, const DataType& type) {
  Json& channels = *omero_channels(attributes);
  const bool is_rgb = is_8_bit_rgb(channels, type);
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    complete_window(channels[image.channels[at]], window_for(ranges[at], type, is_rgb));
  }
}

void erase_windows(Json& attributes) {
  Json* const channels = omero_channels(attributes);
  if (channels == nullptr) return;
  for (Json& channel : *channels) {
    if (channel.is_object()) channel.erase("window");
  }
}

}  // namespace headrace
