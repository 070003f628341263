#include "meaning/meaning.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/fail.h"
#include "base/strings.h"
#include "engine/selected_region.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// The first word of each entry is an axis type. The others are the names that imply it.
constexpr auto kAxisNames = std::to_array<std::string_view>({
    "time t time times timepoint timepoints frame frames valid_time",
    "channel c c^ ch channel channels s sample samples rgb rgba band bands color colour",
    "space z y x depth height width plane planes slice slices row rows col cols column columns lat "
    "latitude lon longitude",
});

constexpr auto kColorNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"red", "FF0000"},
    {"green", "00FF00"},
    {"blue", "0000FF"},
    {"cyan", "00FFFF"},
    {"magenta", "FF00FF"},
    {"yellow", "FFFF00"},
    {"white", "FFFFFF"},
    {"gray", "FFFFFF"},
    {"grey", "FFFFFF"},
});

std::optional<std::size_t> axis_named(const AxisList& axes, std::string_view names) {
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (std::ranges::count(split(names, ' '), lowercase(axes[at].name)) > 0) return at;
  }
  return std::nullopt;
}

std::size_t channel_count(const AxisList& axes, const Shape& shape) {
  const std::optional<std::size_t> axis = channel_axis(axes);
  return axis ? static_cast<std::size_t>(shape[*axis]) : 1;
}

// A colour follows the last colon. A name may have colons of its own, as in "Ch1:DAPI".
Channel parse_channel(std::string_view text, Channel channel) {
  const std::size_t colon = text.rfind(':');
  const std::string color = colon == text.npos ? "" : parse_color(text.substr(colon + 1));
  if (!color.empty()) channel.color = color;
  const std::string_view name = trim(color.empty() ? text : text.substr(0, colon));
  if (!name.empty()) channel.name = name;
  return channel;
}

}  // namespace

std::string axis_type_of(std::string_view name) {
  for (const std::string_view entry : kAxisNames) {
    const std::vector<std::string_view> words = split(entry, ' ');
    if (std::ranges::count(words, lowercase(name)) > 0) return std::string(words.front());
  }
  return {};
}

std::string normalize_axis_name(const std::string& name) {
  return name.size() == 1 && !axis_type_of(name).empty() ? lowercase(name) : name;
}

bool is_sequence_name(std::string_view name) {
  return name.find_first_of("ifq") == 0 && name.find_first_not_of("0123456789", 1) == name.npos;
}

AxisList named_axes(const DimensionNames& dims, std::size_t rank) {
  AxisList axes(rank);
  for (std::size_t at = 0; at < std::min(rank, dims.size()); ++at) {
    axes[at].name = dims[at].value_or("");
    axes[at].type = axis_type_of(axes[at].name);
  }
  return axes;
}

DimensionNames names_of_axes(const AxisList& axes) {
  DimensionNames names(axes.size());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (!axes[at].name.empty()) names[at] = axes[at].name;
  }
  return names == DimensionNames(axes.size()) ? DimensionNames() : names;
}

std::optional<std::size_t> channel_axis(const AxisList& axes) {
  if (const auto own = axis_named(axes, "c"); own && axes[*own].type == "channel") return own;
  const auto found = std::ranges::find(axes, "channel", &Axis::type);
  return found == axes.end() ? std::nullopt : std::optional<std::size_t>(found - axes.begin());
}

std::optional<std::array<std::size_t, 2>> map_axes(const AxisList& axes) {
  const auto y = axis_named(axes, "y lat latitude");
  const auto x = axis_named(axes, "x lon longitude");
  if (y && x) return std::array{*y, *x};
  if (y || x || axes.size() < 2) return std::nullopt;
  return std::array{axes.size() - 2, axes.size() - 1};
}

Meaning selected_meaning(Meaning meaning, const Shape& shape, const Selection& selection) {
  const auto channels = channel_axis(meaning.axes);
  const auto map = map_axes(meaning.axes);
  const std::vector<AxisRange> ranges = resolve(selection, shape);
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    const auto [start, step, count, dropped] = ranges[at];
    if (at == channels && !meaning.channels.empty()) {
      std::vector<Channel> kept;
      while (std::ssize(kept) < count) kept.push_back(meaning.channels[start + step * kept.size()]);
      meaning.channels = std::move(kept);
    }
    Axis& axis = meaning.axes[at];
    if (!axis.step) continue;
    axis.origin += static_cast<double>(start) * *axis.step;
    if (map && axis.shear != 0) {
      meaning.axes[(*map)[at == (*map)[0] ? 1 : 0]].origin +=
          static_cast<double>(start) * axis.shear;
    }
    *axis.step *= static_cast<double>(step);
    axis.shear *= static_cast<double>(step);
  }
  for (auto at = std::ssize(ranges); at-- > 0;) {
    if (ranges[at].dropped) meaning.axes.erase(meaning.axes.begin() + at);
  }
  // The channels of a dropped axis do not describe another one, such as the colours of a pixel.
  if (channels && ranges[*channels].dropped && channel_axis(meaning.axes)) meaning.channels.clear();
  return meaning;
}

void rename_axes(Meaning& meaning, const Shape& shape, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const std::set<std::string> distinct(names.begin(), names.end());
  if (names.size() != shape.size() || distinct.size() != names.size() || distinct.contains("")) {
    fail(ErrorKind::invalid_argument,
         "its shape is {}, so dims needs {} different names, one for each axis",
         format_shape(shape), shape.size());
  }
  const auto channels = channel_axis(meaning.axes);
  for (std::size_t at = 0; at < names.size(); ++at) {
    const Axis named = {normalize_axis_name(names[at]), axis_type_of(names[at])};
    Axis& axis = meaning.axes[at];
    if (!axis.type.empty() && axis.type != named.type) axis = {};
    axis.name = named.name;
    axis.type = named.type;
  }
  if (channels != channel_axis(meaning.axes) &&
      meaning.channels.size() != channel_count(meaning.axes, shape)) {
    meaning.channels.clear();
  }
}

void name_channels(Meaning& meaning, const Shape& shape, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const std::size_t count = channel_count(meaning.axes, shape);
  if (names.size() != count) {
    fail(ErrorKind::invalid_argument, "has {}, but {} given{}", counted(count, "channel"),
         counted(names.size(), "name") + (names.size() == 1 ? " is" : " are"),
         channel_axis(meaning.axes) ? "" : ". If an axis holds channels, name it c with dims.");
  }
  meaning.channels.resize(count);
  for (std::size_t at = 0; at < count; ++at) {
    meaning.channels[at] = parse_channel(names[at], meaning.channels[at]);
  }
}

std::string parse_color(std::string_view text) {
  std::string color = lowercase(trim(text));
  for (const auto& [name, value] : kColorNames) {
    if (color == name) return std::string(value);
  }
  if (color.starts_with('#')) color.erase(0, 1);
  if (color.size() != 6 || color.find_first_not_of("0123456789abcdef") != color.npos) return {};
  for (char& digit : color) digit = static_cast<char>(std::toupper(digit));
  return color;
}

}  // namespace headrace
