#include "tools/preview/painter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "codec/numbers.h"

namespace headrace::previewing {
namespace {

constexpr Colour kWhite = {255, 255, 255};
constexpr auto kChannelColours = std::to_array<Colour>(
    {{255, 0, 0}, {0, 255, 0}, {0, 0, 255}, {0, 255, 255}, {255, 0, 255}, {255, 255, 0}});
// A pair that the colour-blind can tell apart.
constexpr auto kPairColours = std::to_array<Colour>({{0, 255, 0}, {255, 0, 255}});
constexpr std::size_t kMostLayers = 8;
// An array with one long axis is drawn as a strip this high.
constexpr std::int64_t kStripHeight = 32;
constexpr std::uint64_t kPngWorkspace = 512 * kKiB;

std::optional<double> missing_value(const Subject& subject, const Metadata& metadata) {
  const DataType& type = metadata.type;
  if (subject.missing) {
    const bool floating = type.kind == DataType::Kind::floating;
    return floating ? round_to(type.size, *subject.missing) : *subject.missing;
  }
  // A fill value such as -9999 or 9.97e36 marks gaps, whether or not an attribute says so.
  double fill = 0;
  cast_numbers({type.kind, type.size}, metadata.fill.value().data(), kDouble, &fill, 1);
  return fill <= -999 || fill >= 1e15 ? std::optional(fill) : std::nullopt;
}

// Steps of irrational sizes keep the hues and shades of near numbers far apart.
Colour colour_of_label(double label) {
  if (label == 0 || std::isnan(label)) return {};
  const auto id = static_cast<std::uint64_t>(static_cast<std::int64_t>(label));
  const auto fraction = [&](std::uint64_t step) {
    return static_cast<double>(id * step) * 0x1p-64;
  };
  const double hue = 2 * std::numbers::pi * fraction(0x9e3779b97f4a7c15);
  const double middle = 130 + 50 * fraction(0x6a09e667f3bcc909);
  const double swing = 90 + 50 * fraction(0xbb67ae8584caa73b);
  Colour colour;
  for (int k = 0; k < 3; ++k) {
    const double level = middle + swing * std::cos(hue - 2 * std::numbers::pi * k / 3);
    colour[k] = static_cast<std::uint8_t>(std::clamp(level, 0.0, 255.0));
  }
  return colour;
}

bool is_constant(std::span<const double> plane) {
  return std::ranges::all_of(plane, [&](double value) {
    return value == plane[0] || (std::isnan(value) && std::isnan(plane[0]));
  });
}

void add_light(Picture& picture, std::span<const double> plane, Contrast contrast, Colour colour) {
  std::uint8_t* pixel = picture.pixels.data();
  for (const double value : plane) {
    const double brightness = contrast.brightness(value);
    for (int k = 0; k < picture.components; ++k, ++pixel) {
      *pixel = static_cast<std::uint8_t>(std::min(*pixel + brightness * colour[k] + 0.5, 255.0));
    }
  }
}

}  // namespace

Painter::Painter(const Subject& subject, const Frame& frame, Projection projection)
    : frame_(frame),
      reduction_{projection, subject.labels, missing_value(subject, *frame.region.metadata)} {
  choose_layers(subject);
  if (layers_.size() == 1 && layers_[0].colour == kWhite && !subject.labels) components_ = 1;
}

void Painter::choose_layers(const Subject& subject) {
  const std::int64_t count = frame_.extent(frame_.roles.channels);
  // The axis that the styles are about may be down to one channel, and so have no role.
  const auto styled = std::ranges::find(subject.axes, "channel", &ImageAxis::type);
  const auto axis = static_cast<int>(styled - subject.axes.begin());
  const auto style_of = [&](std::int64_t channel) -> ChannelStyle {
    if (axis != frame_.roles.channels) channel = 0;
    if (styled != subject.axes.end()) channel = frame_.region.window.position(axis, channel);
    return channel < std::ssize(subject.channels) ? subject.channels[channel] : ChannelStyle();
  };
  const std::string name =
      frame_.roles.channels < 0 ? "" : subject.axes[frame_.roles.channels].name;
  // Beside the colours or the grey, the last of these is alpha.
  const bool samples = count > 1 && subject.channels.empty() &&
                       frame_.region.grid.shape[frame_.roles.channels] == count &&
                       (name.empty() || name == "s" || name.starts_with("rgb"));
  const std::int64_t shown = samples && (count == 2 || count == 4) ? count - 1 : count;

  for (const bool any : {false, true}) {
    if (!layers_.empty()) break;
    for (std::int64_t i = 0; i < shown && layers_.size() < kMostLayers; ++i) {
      const ChannelStyle style = style_of(i);
      const Colour usual = shown == 1   ? kWhite
                           : shown == 2 ? kPairColours[i]
                                        : kChannelColours[i % kChannelColours.size()];
      if (style.active || any) layers_.push_back({i, style.colour.value_or(usual)});
    }
  }
  true_colour_ = samples && shown == 3;
}

std::uint64_t Painter::memory() const {
  const std::int64_t strip = frame_.roles.rows < 0 ? 2 * kStripHeight : 1;
  const std::uint64_t each =
      (true_colour_ ? 3 : 1) * reduction_.bytes_for_each_pixel() + strip * components_;
  return static_cast<std::uint64_t>(frame_.pixels()) * each +
         std::max<std::uint64_t>(Contrast::kMemory, kPngWorkspace);
}

std::vector<double> Painter::read(const Layer& first, std::int64_t count, JobGroup& jobs) const {
  Frame part = frame_;
  if (const int axis = frame_.roles.channels; axis >= 0) {
    part.region.window.start[axis] = frame_.region.window.position(axis, first.channel);
    part.region.count[axis] = count;
    if (count == 1) part.region.window.step[axis] = 1;
  }
  return read_planes(part, reduction_, memory(), jobs);
}

Picture Painter::paint(JobGroup& jobs) const {
  Picture picture = {frame_.extent(frame_.roles.columns), frame_.extent(frame_.roles.rows),
                     components_};
  const auto pixels = static_cast<std::size_t>(frame_.pixels());
  picture.pixels.resize(pixels * components_);
  const bool as_stored = true_colour_ && frame_.region.metadata->type.name() == "uint8";
  const std::size_t together = true_colour_ ? 3 : 1;
  std::vector<std::string> ranges;
  for (std::size_t i = 0; i < layers_.size(); i += together) {
    const std::vector<double> planes = read(layers_[i], static_cast<std::int64_t>(together), jobs);
    picture.blank &= is_constant(planes);
    if (reduction_.labels) {
      for (std::size_t at = 0; at < pixels; ++at) {
        std::ranges::copy(colour_of_label(planes[at]), &picture.pixels[3 * at]);
      }
      continue;
    }
    const Contrast contrast = as_stored ? Contrast{0, 255} : Contrast::of(planes);
    ranges.push_back(fmt::format("{:g} to {:g}", contrast.low, contrast.high));
    for (std::size_t k = 0; k < together; ++k) {
      jobs.call().check();
      add_light(picture, std::span(planes).subspan(k * pixels, pixels), contrast,
                layers_[i + k].colour);
    }
  }
  picture.legend =
      reduction_.labels ? "labels" : fmt::format("contrast {}", fmt::join(ranges, ", "));
  if (picture.blank) picture.legend += "; all one value";
  if (frame_.roles.rows < 0) {
    const std::vector<std::uint8_t> row = picture.pixels;
    for (; picture.height < std::min(kStripHeight, picture.width); ++picture.height) {
      picture.pixels.insert(picture.pixels.end(), row.begin(), row.end());
    }
  }
  return picture;
}

}  // namespace headrace::previewing
