#include "format/tiff/series.h"

#include <algorithm>

#include "format/grid.h"
#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

// Bounds the memory for telling the series of a file without a description apart.
constexpr std::size_t kMaxKindsOfPage = 1 << 16;
constexpr std::uint64_t kCentimetre = 3;  // A value of the ResolutionUnit tag.

// Chooses the axis of a MetaMorph stack, which records each plane's Z distance and creation time: Z
// if all distances are non-zero, otherwise T if the times keep changing, otherwise I.
char stk_axis(File& file, const Field& planes) {
  bool all_apart = true;
  bool all_later = true;
  std::uint32_t time = 0;
  for (std::uint64_t plane = 0; plane < planes.count && (all_apart || all_later); ++plane) {
    std::array<std::uint32_t, 6> notes{};
    file.read(planes, plane * sizeof notes, std::as_writable_bytes(std::span(notes)));
    all_apart = all_apart && notes[0] != 0;
    all_later = (std::exchange(time, notes[3]) != notes[3] || plane == 0) && all_later;
  }
  if (all_apart) return 'Z';
  return all_later ? 'T' : 'I';
}

std::optional<Series> read_stk(File& file, const Directory& directory) {
  const Field* const planes = directory.find(Tag::stk_planes);
  if (planes == nullptr || planes->count == 1) return std::nullopt;
  if (planes->type != Field::kRational || planes->count > kMaxPages) {
    file.refuse(ErrorKind::damaged, "its MetaMorph list of {} planes is invalid", planes->count);
  }
  const auto count = static_cast<std::int64_t>(planes->count);
  if (std::ssize(file.pages(count)) == count) return std::nullopt;
  const Page first = read_page(file, directory);
  std::optional<Pages> pages = packed_pages(file, first, 0, count);
  if (!pages) {
    file.refuse(ErrorKind::unsupported,
                "is a MetaMorph stack whose {} planes are compressed or missing. Convert it to "
                "OME-TIFF with bfconvert.",
                count);
  }
  return stack(first, {{count}, {stk_axis(file, *planes)}}, std::move(*pages));
}

// Reads a file without a description. Pages of one shape and type form a series, and the series are
// in the order of their first pages.
FoundSeries read_plain(File& file, std::int64_t index) {
  std::map<std::pair<Pixels, bool>, std::int64_t> kinds;
  Pages pages = {file.pinned_file()};
  for (const std::uint64_t offset : file.pages()) {
    file.call().check();
    const Directory directory = file.directory(offset);
    const bool auxiliary = is_auxiliary(file, directory);
    if (!kinds.empty() && directory.find(Tag::width) == nullptr &&
        directory.find(Tag::strip_offsets) == nullptr &&
        directory.find(Tag::tile_offsets) == nullptr) {
      continue;
    }
    const std::pair kind = {read_pixels(file, directory), auxiliary};
    if (auxiliary && !kinds.empty() && !kinds.contains(kind)) continue;
    if (kinds.emplace(kind, kinds.size()).first->second == index)
      pages.directories.push_back(offset);
    if (kinds.size() > kMaxKindsOfPage) {
      file.refuse(ErrorKind::unsupported, "has pages of more than {} shapes", kMaxKindsOfPage);
    }
  }
  if (pages.directories.empty()) return {std::nullopt, std::ssize(kinds)};
  const Page first = read_page(file, file.directory(pages.directories.front()));
  const Axes leading = {{pages.count()}, "I"};
  return {stack(first, leading, std::move(pages)), std::ssize(kinds)};
}

FoundSeries read_described(File& file, const Directory& first, const SeriesRequest& request) {
  const std::vector<std::string> texts = file.descriptions(first);
  if (auto found = read_shaped(file, texts, request.index)) return std::move(*found);
  if (auto found = read_ome(file, texts, request)) return std::move(*found);
  std::optional<Series> only = read_imagej(file, first, texts);
  if (!only) only = read_stk(file, first);
  if (!only) return read_plain(file, request.index);
  return {request.index == 0 ? std::move(only) : std::nullopt};
}

// Adds what the first page's own tags say: the missing value, the description and the resolution.
void add_page_tags(File& file, Series& series) {
  const Directory directory = file.directory(series.first.directory);
  if (const Field* const field = directory.find(Tag::gdal_nodata))
    series.nodata = file.text(*field);
  if (const Field* const field = directory.find(Tag::description);
      field != nullptr && series.description.empty()) {
    series.description = file.text(*field);
  }
  // A resolution in inches is nearly always a printer's, or a default.
  if (series.spacings.empty() && file.number(directory, Tag::resolution_unit, 0) == kCentimetre) {
    add_resolution(file, directory, "cm", "cm", series);
  }
}

}  // namespace

bool is_auxiliary(File& file, const Directory& directory) {
  constexpr std::uint64_t kReducedOrMask = 0b101;
  constexpr std::uint64_t kOldReduced = 2;
  return (file.number(directory, Tag::subfile_type, 0) & kReducedOrMask) != 0 ||
         file.number(directory, Tag::old_subfile_type, 0) == kOldReduced;
}

FoundSeries read_series(File& file, const SeriesRequest& request) {
  const Directory first = file.directory(file.pages(1).front());
  if (first.find(Tag::lsm_info) != nullptr) {
    file.refuse(
        ErrorKind::unsupported,
        "is a Zeiss LSM file, which is not supported. Convert it to OME-TIFF with bfconvert.");
  }
  FoundSeries found = read_described(file, first, request);
  if (!found.series) return found;
  Series& series = *found.series;
  try {
    check_shape(series.shape, series.first.type.size);
  } catch (const Error& error) {
    file.refuse(ErrorKind::unsupported, "{}", error.what());
  }
  if (file.exceeds_32bit_offsets() && series.pages.stride == 0 &&
      (series.pages.count() > 1 || !dense_start(file, series.first))) {
    file.refuse(ErrorKind::unsupported,
                "is larger than 4 GiB but is not BigTIFF, so its offsets cannot be trusted");
  }
  if (!series.spans_files) add_page_tags(file, series);
  return found;
}

}  // namespace headrace::tiff
