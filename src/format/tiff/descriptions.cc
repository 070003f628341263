#include "format/tiff/descriptions.h"

#include <charconv>
#include <cmath>
#include <numeric>

#include "base/strings.h"

namespace headrace::tiff {
namespace {

// Writers may pad a file's end by this much.
constexpr std::uint64_t kPadding = 8;

std::array<std::int64_t, 5> extents_of(const Pixels& pixels) {
  const auto [depth, height, width] = pixels.extents;
  return {pixels.layers(), depth, height, width, pixels.interleaved()};
}

}  // namespace

FoundSeries all_of_them(std::vector<Series> requested, std::int64_t count) {
  ImageSet::Numbers all(count);
  std::iota(all.begin(), all.end(), 0);
  return {std::move(requested), all, all};
}

Series stack(const Page& first, const Axes& leading, Pages pages) {
  Axes axes;
  for (std::size_t axis = 0; axis < leading.shape.size(); ++axis) {
    if (leading.shape[axis] > 1) axes.add(leading.letters[axis], leading.shape[axis]);
  }
  const auto extents = extents_of(first.pixels);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const char letter = "SZYXS"[axis];
    if (extents[axis] > 1 || letter == 'Y' || letter == 'X') axes.add(letter, extents[axis]);
  }
  const Run all = {.count = pages.count()};
  return {first, std::move(axes.shape), std::move(axes.letters), std::move(pages), {all}};
}

std::optional<std::array<int, 5>> page_axes(const Shape& shape, const Pixels& pixels) {
  const auto extents = extents_of(pixels);
  std::array<int, 5> found = {-1, -1, -1, -1, -1};
  auto axis = static_cast<int>(shape.size());
  for (int own = 4; own >= 0; --own) {
    if (extents[own] == 1) continue;
    --axis;
    while (axis >= 0 && shape[axis] == 1) --axis;
    if (axis < 0 || shape[axis] != extents[own]) return std::nullopt;
    found[own] = axis;
  }
  return found;
}

std::int64_t count_planes(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 1 || extent > kMaxPages / count) return kMaxPages + 1;
    count *= extent;
  }
  return count;
}

std::optional<Pages> packed_pages(File& file, const Page& first, std::int64_t index,
                                  std::int64_t count) {
  const std::optional<std::uint64_t> start = dense_start(file, first);
  if (!start) return std::nullopt;
  const std::uint64_t size = first.stored_size();
  const std::uint64_t available = file.pinned_file().size() - *start;
  const auto lies_within_images = [&](std::uint64_t directory) {
    return directory >= *start && std::cmp_less((directory - *start) / size, count);
  };
  if (lies_within_images(first.directory)) return std::nullopt;
  // In a file that is too large for its offsets, the offset of the next directory is meaningless.
  const bool last = file.exceeds_32bit_offsets() || std::ssize(file.pages(index + 2)) <= index + 1;
  if (!last && lies_within_images(file.pages(index + 2)[index + 1])) return std::nullopt;
  if (std::cmp_greater_equal(available / size, count)) {
    return Pages{file.pinned_file(), {first.directory}, size, count};
  }
  if (last && available > size + kPadding) {
    file.refuse(ErrorKind::damaged,
                "should hold {} images of {}, but ends after {} (truncated upload?)", count,
                describe(first), available / size);
  }
  return std::nullopt;
}

std::nullopt_t ignore_description(const File& file, std::string_view kind, std::string_view why) {
  file.warn(fmt::format("its {} is ignored, because {}", kind, why));
  return std::nullopt;
}

void warn_of_missing_planes(const File& file, const Series& series, std::int64_t planes) {
  std::int64_t missing = planes;
  for (const Run& run : series.runs) missing -= run.count;
  if (missing > 0) {
    file.warn(fmt::format("{} of its {} planes are not stored, and read as zero", missing, planes));
  }
}

std::optional<double> parse_positive(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number > 0.0 ? number : std::nullopt;
}

std::string_view setting(std::string_view text, std::string_view key, std::string_view separators) {
  std::string_view value;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t sign = line.find('=');
    if (sign != std::string_view::npos && trim(line.substr(0, sign)) == key) {
      value = trim(line.substr(sign + 1));
    }
  }
  return value;
}

}  // namespace headrace::tiff
