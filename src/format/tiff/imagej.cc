// Reads ImageJ's description of a hyperstack.
#include <algorithm>

#include "base/strings.h"
#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kImageJ = "ImageJ description";

// Returns the value of the last line of the form key=value, or an empty one if there is none.
std::string_view setting(std::string_view text, std::string_view key) {
  std::string_view value;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t sign = line.find('=');
    if (sign != std::string_view::npos && trim(line.substr(0, sign)) == key) {
      value = trim(line.substr(sign + 1));
    }
  }
  return value;
}

// Returns one if the key is missing, and zero if its value is not a number.
std::int64_t count_of(std::string_view text, std::string_view key) {
  const std::string_view value = setting(text, key);
  return value.empty() ? 1 : parse_integer(value).value_or(0);
}

// Slowest first. Empty if the order is unknown.
std::optional<Axes> hyperstack_axes(std::string_view text, std::int64_t channels) {
  std::string order = lowercase(setting(text, "order"));
  if (order.empty() || order == "default") order = "czt";
  if (!std::ranges::is_permutation(order, std::string_view("czt"))) return std::nullopt;
  Axes axes;
  for (auto letter = order.rbegin(); letter != order.rend(); ++letter) {
    if (*letter == 'c') axes.add('C', channels);
    if (*letter == 'z') axes.add('Z', count_of(text, "slices"));
    if (*letter == 't') axes.add('T', count_of(text, "frames"));
  }
  return axes;
}

void add_spacings(File& file, const Directory& directory, std::string_view text, Series& series) {
  const auto unit = [&](std::string_view key, std::string_view fallback) {
    const std::string_view own = setting(text, key);
    return std::string(own.empty() ? fallback : own);
  };
  if (const auto interval = parse_positive(setting(text, "finterval"))) {
    series.spacings.push_back({'T', *interval, unit("tunit", "s")});
  }
  const std::string length = unit("unit", "");
  if (const auto spacing = parse_positive(setting(text, "spacing"))) {
    series.spacings.push_back({'Z', *spacing, unit("zunit", length)});
  }
  if (!length.empty()) add_resolution(file, directory, length, unit("yunit", length), series);
}

}  // namespace

std::optional<Series> read_imagej(File& file, const Directory& first, Texts texts) {
  const auto found = std::ranges::find_if(texts, [](const std::string& text) {
    return text.starts_with("ImageJ=") || text.starts_with("SCIFIO=");
  });
  if (found == texts.end()) return std::nullopt;
  const std::string& text = *found;
  const Page page = read_page(file, first);
  const std::int64_t images = count_of(text, "images");
  const std::int64_t channels = count_of(text, "channels");
  // Bio-Formats counts the samples of a pixel as channels.
  const bool samples_are_channels =
      channels > 1 && channels == page.pixels.samples &&
      (page.pixels.planar ||
       images == count_planes({count_of(text, "slices"), count_of(text, "frames")}));
  std::optional<Axes> axes = hyperstack_axes(text, samples_are_channels ? 1 : channels);
  if (!axes) return ignore_description(file, kImageJ, "its order of axes is unknown");
  std::int64_t count = count_planes(axes->shape);
  if (count > kMaxPages || images < 1 || images > kMaxPages) {
    file.refuse(ErrorKind::damaged, "the counts in its {} must be from 1 to {} images", kImageJ,
                kMaxPages);
  }

  const std::int64_t stored = file.exceeds_32bit_offsets() ? 1 : std::ssize(file.pages());
  const bool agrees = count == 1 || images == count || setting(text, "images").empty() ||
                      (samples_are_channels && images == count * channels);
  if (count == 1) {
    count = stored > 1 || samples_are_channels ? stored : images;
    axes = {{count}, "I"};
  }
  std::optional<Pages> pages;
  if (count == stored) pages = {file.pinned_file(), file.pages(count)};
  if (count > stored) pages = packed_pages(file, page, 0, count);
  if (count > stored && pages && !agrees) {
    file.refuse(ErrorKind::damaged, "its {} has {} images, but its axes make {}", kImageJ, images,
                count);
  }
  if (!pages) {
    return ignore_description(file, kImageJ,
                              fmt::format("it has {} images and the file has {}", count, stored));
  }
  if (!agrees || (images > 1 && images != count && !samples_are_channels)) {
    file.warn(fmt::format("its {} says images={}, but {} are stored", kImageJ, images, count));
  }
  Series series = stack(page, *axes, std::move(*pages));
  if (samples_are_channels && page.pixels.planar) std::ranges::replace(series.axes, 'S', 'C');
  series.description = text;
  add_spacings(file, first, text, series);
  return series;
}

}  // namespace headrace::tiff
