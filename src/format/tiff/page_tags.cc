#include "format/tiff/page_tags.h"

#include <algorithm>
#include <cmath>

#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

constexpr Tag kColorMap{320};
constexpr std::uint64_t kMaxColorMapEntries = 1 << 16;

enum class Photometric : std::uint64_t { rgb = 2, palette = 3, ycbcr = 6 };

Photometric photometric_of(File& file, const Directory& directory) {
  return static_cast<Photometric>(file.number(directory, Tag::photometric, 1));
}

std::string color_at(std::span<const std::uint64_t> table, std::size_t index) {
  const std::size_t size = table.size() / 3;
  return hex_color(table[index] << 16 | table[size + index] << 8 | table[2 * size + index]);
}

// One channel for each sample of a colour image, and none for another.
std::vector<ChannelStyle> color_channels(File& file, const Directory& directory, const Page& page) {
  const Photometric photometric = photometric_of(file, directory);
  if (page.pixels.samples < 3) return {};
  std::vector<ChannelStyle> channels;
  // The decoders of JPEG and its successors convert interleaved YCbCr to RGB.
  const bool converts = page.coding.compression >= Compression::jpeg && !page.pixels.planar;
  if (photometric == Photometric::rgb || (photometric == Photometric::ycbcr && converts)) {
    channels = {{"red", "FF0000"}, {"green", "00FF00"}, {"blue", "0000FF"}};
  } else if (photometric == Photometric::ycbcr) {
    channels = {{"Y"}, {"Cb"}, {"Cr"}};
  } else {
    return {};
  }
  channels.resize(page.pixels.samples);
  // The values 1 and 2 are the two kinds of alpha.
  const std::uint64_t extra = file.number(directory, Tag::extra_samples, 0);
  if (channels.size() > 3 && (extra == 1 || extra == 2)) channels[3].name = "alpha";
  if (page.pixels.bits == 8 && page.pixels.format == SampleFormat::unsigned_integer) {
    // A window of its own for each component would tint the picture.
    for (ChannelStyle& channel : std::span(channels).first(3)) channel.window = {0, 255};
  }
  return channels;
}

// A colour map that is a ramp gives the channel's colour. Any other is a palette of categories.
void add_color_map(File& file, const Directory& directory, Annotation& annotation) {
  const Field* const field = directory.find(kColorMap);
  if (field == nullptr || field->count % 3 != 0 || field->count > 3 * kMaxColorMapEntries) return;
  std::vector<std::uint64_t> table = file.numbers(*field, 0, field->count);
  // The entries should have 16 bits, but some writers give them 8.
  if (std::ranges::max(table) > UINT8_MAX) {
    for (std::uint64_t& value : table) value = value >> 8 & UINT8_MAX;
  }
  if (const std::optional<std::string> color = ramp_color(table)) {
    annotation.channels = {{.color = *color}};
    return;
  }
  // An inverted ramp shows quantities too.
  std::vector<std::uint64_t> reversed(table.rbegin(), table.rend());
  if (photometric_of(file, directory) != Photometric::palette || ramp_color(reversed)) return;
  std::vector<std::string>& palette = annotation.palette;
  for (std::size_t at = 0; at < table.size() / 3; ++at) palette.push_back(color_at(table, at));
  // A map for 16 bits is mostly padding.
  while (palette.size() > 256 && palette.back() == "000000") palette.pop_back();
}

// Whether this many pixels per inch is a screen's or a printer's default, and no measurement.
bool is_default_resolution(double per_inch) {
  constexpr std::array kDefaults = {1,   72,  75,  90,  96,  100, 120, 144, 150, 180,
                                    192, 200, 240, 300, 350, 360, 400, 600, 720, 1200};
  return std::ranges::any_of(kDefaults, [&](int dpi) { return std::abs(per_inch - dpi) < 0.05; });
}

void add_resolution(File& file, const Directory& directory, Annotation& annotation) {
  constexpr double kInch = 25400;
  // In micrometres, by the value of ResolutionUnit. Only some writers know the last two.
  const std::map<std::uint64_t, double> units = {{2, kInch}, {kCentimetre, 1e4}, {4, 1e3}, {5, 1}};
  const auto found = units.find(file.number(directory, Tag::resolution_unit, 0));
  if (found == units.end()) return;
  const double length = found->second;
  const double inches = length / kInch;
  const std::optional<double> rows = resolution(file, directory, 'Y');
  const std::optional<double> columns = resolution(file, directory, 'X');
  if (!rows || !columns ||
      (is_default_resolution(*rows / inches) && is_default_resolution(*columns / inches))) {
    return;
  }
  annotation.steps['Y'] = {length / *rows, "um"};
  annotation.steps['X'] = {length / *columns, "um"};
}

}  // namespace

Annotation read_page_tags(File& file, const Directory& directory, const Series& series) {
  Annotation annotation;
  const Pixels& pixels = series.first.pixels;
  const std::optional<std::array<int, 5>> axes = page_axes(series.shape, pixels);
  if (pixels.samples == 1) {
    add_color_map(file, directory, annotation);
  } else if (axes && std::cmp_equal((*axes)[pixels.planar ? 0 : 4], series.channel_axis())) {
    annotation.channels = color_channels(file, directory, series.first);
  }
  if (series.annotation.transform.empty()) add_resolution(file, directory, annotation);
  return annotation;
}

std::optional<double> resolution(File& file, const Directory& directory, char axis) {
  const std::optional<double> pixels =
      file.fraction(directory, axis == 'X' ? Tag::x_resolution : Tag::y_resolution);
  // Micro-Manager writes the largest number if it does not know the size of a pixel.
  return pixels > 0.0 && pixels < double{UINT32_MAX} ? pixels : std::nullopt;
}

std::optional<std::string> ramp_color(std::span<const std::uint64_t> table) {
  const std::size_t size = table.size() / 3;
  if (size < 2) return std::nullopt;
  for (std::size_t at = 0; at < 3 * size; ++at) {
    const auto end = static_cast<double>(table[at / size * size + size - 1]);
    const double expected = end * static_cast<double>(at % size) / static_cast<double>(size - 1);
    // Writers round in different ways.
    if (std::abs(static_cast<double>(table[at]) - expected) > 1.5) return std::nullopt;
  }
  std::string color = color_at(table, size - 1);
  return color == "000000" ? std::nullopt : std::optional(std::move(color));
}

}  // namespace headrace::tiff
