#include "tools/preview/renderer.h"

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
// Two channels get green and magenta, which colour-blind readers can tell apart.
constexpr auto kPairColours = std::to_array<Colour>({{0, 255, 0}, {255, 0, 255}});
// Each channel that is drawn costs a read, and many channels blend into white.
constexpr std::size_t kMaxLayers = 8;
// An array with one long axis is drawn as a strip this high.
constexpr std::int64_t kStripHeight = 32;
// An allowance for the working memory of libpng and zlib.
constexpr std::uint64_t kPngWorkspace = 512 * kKiB;

std::optional<double> missing_value(const SourceImage& image, const Metadata& metadata) {
  const DataType& type = metadata.type;
  if (image.missing) {
    const bool floating = type.kind == DataType::Kind::floating;
    return floating ? round_to(type.size, *image.missing) : *image.missing;
  }
  // A fill value such as -9999 or 9.97e36 marks gaps, whether or not an attribute says so.
  double fill = 0;
  cast_numbers({type.kind, type.size}, metadata.fill.value().data(), kDouble, &fill, 1);
  return fill <= -999 || fill >= 1e15 ? std::optional(fill) : std::nullopt;
}

// Label 0 is black. The multipliers are the fractional parts of irrational numbers (the golden
// ratio and the square roots of 2 and 3), which keep the hues and shades of adjacent labels far
// apart.
Colour colour_of_label(double label) {
  if (label == 0 || std::isnan(label)) return {};
  const auto id = static_cast<std::uint64_t>(static_cast<std::int64_t>(label));
  const auto fraction = [&](std::uint64_t step) {
    return static_cast<double>(id * step) * 0x1p-64;
  };
  const double hue = 2 * std::numbers::pi * fraction(0x9e3779b97f4a7c15);
  const double middle = 130 + 50 * fraction(0x6a09e667f3bcc909);
  const double amplitude = 90 + 50 * fraction(0xbb67ae8584caa73b);
  Colour colour;
  for (int k = 0; k < 3; ++k) {
    const double level = middle + amplitude * std::cos(hue - 2 * std::numbers::pi * k / 3);
    colour[k] = static_cast<std::uint8_t>(std::clamp(level, 0.0, 255.0));
  }
  return colour;
}

Colour default_colour(std::int64_t channel, std::int64_t channel_count) {
  if (channel_count == 1) return kWhite;
  if (channel_count == 2) return kPairColours[channel];
  return kChannelColours[channel % kChannelColours.size()];
}

bool is_constant(std::span<const double> plane) {
  return std::ranges::all_of(plane, [&](double value) {
    return value == plane[0] || (std::isnan(value) && std::isnan(plane[0]));
  });
}

// Adds one channel to the picture in its colour, saturating at 255.
void blend_channel(Picture& picture, std::span<const double> plane, Contrast contrast,
                   Colour colour) {
  std::uint8_t* pixel = picture.pixels.data();
  for (const double value : plane) {
    const double brightness = contrast.brightness(value);
    for (int k = 0; k < picture.components; ++k, ++pixel) {
      *pixel = static_cast<std::uint8_t>(std::min(*pixel + brightness * colour[k] + 0.5, 255.0));
    }
  }
}

}  // namespace

Renderer::Renderer(const SourceImage& image, const ImageSlice& slice, Projection projection)
    : slice_(slice),
      reduction_{projection, image.labels, missing_value(image, *slice.region.metadata)} {
  choose_layers(image);
  if (layers_.size() == 1 && layers_[0].colour == kWhite && !image.labels) components_ = 1;
}

void Renderer::choose_layers(const SourceImage& image) {
  const std::int64_t count = slice_.extent(slice_.roles.channels);
  // The styles refer to the channel axis, which has no role if only one channel is selected.
  const auto channel_axis = std::ranges::find(image.axes, "channel", &Axis::type);
  const auto axis = static_cast<int>(channel_axis - image.axes.begin());
  const auto style_of = [&](std::int64_t channel) -> ChannelStyle {
    if (axis != slice_.roles.channels) channel = 0;
    if (channel_axis != image.axes.end()) channel = slice_.region.window.position(axis, channel);
    return channel < std::ssize(image.channels) ? image.channels[channel] : ChannelStyle();
  };
  const std::string name = slice_.roles.channels < 0 ? "" : image.axes[slice_.roles.channels].name;
  // Whether the channels are the samples of a grey or RGB pixel. The last of two or four is alpha,
  // which is not drawn.
  const bool samples = count > 1 && image.channels.empty() &&
                       slice_.region.grid.shape[slice_.roles.channels] == count &&
                       (name.empty() || name == "s" || name.starts_with("rgb"));
  const std::int64_t shown = samples && (count == 2 || count == 4) ? count - 1 : count;

  // Draws the active channels, or all of them if none is active.
  for (const bool include_inactive : {false, true}) {
    if (!layers_.empty()) break;
    for (std::int64_t i = 0; i < shown && layers_.size() < kMaxLayers; ++i) {
      const ChannelStyle style = style_of(i);
      const Colour fallback = default_colour(i, shown);
      if (style.active || include_inactive) layers_.push_back({i, style.colour.value_or(fallback)});
    }
  }
  true_colour_ = samples && shown == 3;
}

std::uint64_t Renderer::memory() const {
  const std::int64_t strip = slice_.roles.rows < 0 ? 2 * kStripHeight : 1;
  const std::uint64_t pixel_bytes =
      (true_colour_ ? 3 : 1) * reduction_.bytes_per_pixel() + strip * components_;
  return static_cast<std::uint64_t>(slice_.pixels()) * pixel_bytes +
         std::max<std::uint64_t>(Contrast::kMemory, kPngWorkspace);
}

std::vector<double> Renderer::read(const Layer& first, std::int64_t count, JobGroup& jobs) const {
  ImageSlice part = slice_;
  if (const int axis = slice_.roles.channels; axis >= 0) {
    part.region.window.start[axis] = slice_.region.window.position(axis, first.channel);
    part.region.count[axis] = count;
    if (count == 1) part.region.window.step[axis] = 1;
  }
  return read_planes(part, reduction_, memory(), jobs);
}

Picture Renderer::render(JobGroup& jobs) const {
  Picture picture = {slice_.extent(slice_.roles.columns), slice_.extent(slice_.roles.rows),
                     components_};
  const auto pixels = static_cast<std::size_t>(slice_.pixels());
  picture.pixels.resize(pixels * components_);
  const bool as_stored = true_colour_ && slice_.region.metadata->type.name() == "uint8";
  const std::size_t channels_per_read = true_colour_ ? 3 : 1;
  std::vector<std::string> ranges;
  for (std::size_t i = 0; i < layers_.size(); i += channels_per_read) {
    const std::vector<double> planes =
        read(layers_[i], static_cast<std::int64_t>(channels_per_read), jobs);
    picture.blank &= is_constant(planes);
    if (reduction_.labels) {
      for (std::size_t at = 0; at < pixels; ++at) {
        std::ranges::copy(colour_of_label(planes[at]), &picture.pixels[3 * at]);
      }
      continue;
    }
    const Contrast contrast = as_stored ? Contrast{0, 255} : Contrast::from_values(planes);
    ranges.push_back(fmt::format("{:g} to {:g}", contrast.low, contrast.high));
    for (std::size_t k = 0; k < channels_per_read; ++k) {
      jobs.call().check();
      blend_channel(picture, std::span(planes).subspan(k * pixels, pixels), contrast,
                    layers_[i + k].colour);
    }
  }
  picture.legend =
      reduction_.labels ? "labels" : fmt::format("contrast {}", fmt::join(ranges, ", "));
  if (picture.blank) picture.legend += "; all one value";
  if (slice_.roles.rows < 0) {
    const std::vector<std::uint8_t> row = picture.pixels;
    for (; picture.height < std::min(kStripHeight, picture.width); ++picture.height) {
      picture.pixels.insert(picture.pixels.end(), row.begin(), row.end());
    }
  }
  return picture;
}

}  // namespace headrace::previewing
