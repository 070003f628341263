// Reads ImageJ's description of a hyperstack.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/strings.h"
#include "base/utf8.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/page_tags.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kImageJ = "ImageJ description";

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

// ImageJ writes a letter beyond ASCII as Java does: a backslash, a u and four hexadecimal digits.
std::string unescaped(std::string_view escaped) {
  const std::string text = utf8_or_latin1(escaped);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint16_t code = 0;
    if (text.compare(at, 2, "\\u") == 0 && at + 6 <= text.size() &&
        std::from_chars(&text[at + 2], &text[at + 6], code, 16).ptr == &text[at + 6] &&
        !is_surrogate(code)) {
      append_utf8(plain, code);
      at += 5;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

void add_imagej_geometry(File& file, const Directory& directory, std::string_view text,
                         Series& series) {
  const auto unit = [&](std::string_view key, std::string_view fallback) {
    const std::string_view own = setting(text, key);
    return own.empty() ? std::string(fallback) : unescaped(own);
  };
  std::map<char, Quantity>& steps = series.annotation.steps;
  if (const auto interval = parse_positive(setting(text, "finterval"))) {
    steps['T'] = {*interval, unit("tunit", "s")};
  } else if (const auto rate = parse_positive(setting(text, "fps")); rate > 1e-100) {
    steps['T'] = {1 / *rate, "s"};
  }
  const std::string length = unit("unit", "");
  const double spacing = std::abs(parse_number(setting(text, "spacing")).value_or(0));
  // ImageJ leaves out a spacing of one.
  if (spacing > 0 || (!length.empty() && series.axes.find('Z') != std::string::npos)) {
    steps['Z'] = {spacing > 0 ? spacing : 1, unit("zunit", length)};
  }
  // Micro-Manager states "um" here but counts pixels per centimetre, which ImageJ allows for.
  const bool per_centimetre =
      length == "um" && file.number(directory, Tag::resolution_unit, 0) == kCentimetre;
  for (const char axis : {'Y', 'X'}) {
    const std::optional<double> pixels = resolution(file, directory, axis);
    if (length.empty() || !pixels) continue;
    steps[axis] = {(per_centimetre ? 1e4 : 1) / *pixels,
                   axis == 'Y' ? unit("yunit", length) : length};
  }
  // An origin is the index at which the coordinate is zero.
  for (const auto& [axis, step] : steps) {
    const double origin = parse_number(setting(text, lowercase({&axis, 1}) + "origin")).value_or(0);
    if (origin != 0) series.annotation.origins[axis] = {-origin * step.value, step.unit};
  }
}

void add_imagej_values(std::string_view text, Series& series) {
  const auto number = [&](std::string_view key) { return parse_number(setting(text, key)); };
  if (const auto min = number("min"), max = number("max"); min && max && *min < *max) {
    supplement(series, {.channels = {{.window = std::array{*min, *max}}}});
  }
  // The calibration function 0 is a straight line. It is also how signed integers are stored.
  if (const auto offset = number("c0"), scale = number("c1");
      setting(text, "cf") == "0" && offset && scale) {
    const std::string units = unescaped(setting(text, "vunit"));
    series.annotation.calibrations = {{*scale, *offset, units == "Gray Value" ? "" : units}};
  }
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
    axes = {{count}, setting(text, "spacing").empty() ? "I" : "Z"};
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
  add_imagej_geometry(file, first, text, series);
  add_imagej_values(text, series);
  return series;
}

}  // namespace headrace::tiff
