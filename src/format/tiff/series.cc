#include "format/tiff/series.h"

#include <algorithm>

#include "format/grid.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/geotiff.h"
#include "format/tiff/imagej_metadata.h"
#include "format/tiff/micromanager.h"
#include "format/tiff/page_tags.h"

namespace headrace::tiff {
namespace {

// Bounds the memory for telling the series of a file without a description apart.
constexpr std::size_t kMaxKindsOfPage = 1 << 16;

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
FoundSeries read_plain(File& file, const SeriesRequest& request) {
  std::map<std::pair<Pixels, bool>, std::int64_t> kinds;
  std::map<std::int64_t, std::vector<std::uint64_t>> wanted;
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
    const std::int64_t index = kinds.emplace(kind, kinds.size()).first->second;
    if (request.wants(index)) wanted[index].push_back(offset);
    if (kinds.size() > kMaxKindsOfPage) {
      file.refuse(ErrorKind::unsupported, "has pages of more than {} shapes", kMaxKindsOfPage);
    }
  }
  std::vector<Series> requested;
  for (auto& [index, directories] : wanted) {
    const Page first = read_page(file, file.directory(directories.front()));
    const Axes leading = {{std::ssize(directories)}, "I"};
    requested.push_back(stack(first, leading, {file.pinned_file(), std::move(directories)}));
    requested.back().index = index;
  }
  return all_of_them(std::move(requested), std::ssize(kinds));
}

FoundSeries read_described(File& file, const Directory& first, Texts texts,
                           const SeriesRequest& request) {
  if (auto found = read_shaped(file, texts, request)) return std::move(*found);
  if (auto found = read_ome(file, texts, request)) return std::move(*found);
  if (auto found = read_index_maps(file, request)) return std::move(*found);
  std::optional<Series> only = read_imagej(file, first, texts);
  if (!only) only = read_stk(file, first);
  if (!only) return read_plain(file, request);
  FoundSeries found;
  if (request.wants(0)) found.series.push_back(std::move(*only));
  return found;
}

// An Aperio slide has one image, whose pages are focal planes. The other series are its thumbnail,
// its reduced levels, its label and an overview.
void apply_aperio(std::string_view description, FoundSeries& found) {
  found.images = found.held = {0};
  if (found.series.empty() || found.series.front().index != 0) return;
  Series& slide = found.series.front();
  std::ranges::replace(slide.axes, 'I', 'Z');
  std::string size(setting(description, "MPP", "|\r\n"));
  std::ranges::replace(size, ',', '.');
  if (const auto micrometres = parse_positive(size)) {
    slide.annotation.steps['Y'] = slide.annotation.steps['X'] = {*micrometres, "um"};
  }
}

void check_series(File& file, const Series& series) {
  try {
    check_shape(series.shape, series.first.type.size);
  } catch (const Error& error) {
    file.refuse(ErrorKind::unsupported, "{}", error.what());
  }
  if (file.exceeds_32bit_offsets() && series.pages.stride == 0 &&
      (series.pages.count() > 1 || series.file_of_first || !dense_start(file, series.first))) {
    file.refuse(ErrorKind::unsupported,
                "is larger than 4 GiB but is not BigTIFF, so its offsets cannot be trusted");
  }
}

// Runs `read`, which only adds to an annotation. Damage there leaves the values readable.
void read_optional(const File& file, FunctionRef<void()> read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    std::string_view why = error.what();
    if (const std::string name = file.pinned_file().name() + ": "; why.starts_with(name)) {
      why.remove_prefix(name.size());
    }
    file.warn(fmt::format("some of its metadata is damaged, and is ignored: {}", why));
  }
}

// Adds what is said outside the description that arranged the series. Where two sources disagree,
// the earlier one counts.
void add_other_metadata(File& file, const Directory& first, FoundSeries& found) {
  MicroManagerSummary summary;
  ImageJMetadata imagej;
  read_optional(file, [&] { summary = read_summary(file, first); });
  read_optional(file, [&] { imagej = read_imagej_metadata(file, first); });
  for (Series& series : found.series) {
    file.call().check();
    std::optional<File> other;
    if (series.file_of_first)
      other.emplace(*series.file_of_first, File::Role::secondary, file.call());
    File& holder = other ? *other : file;
    const Directory page = holder.directory(series.first.directory);
    if (const Field* const field = page.find(Tag::description);
        field != nullptr && series.description.empty() && found.ome_xml.empty()) {
      series.description = holder.text(*field);
    }
    if (const Field* const field = page.find(Tag::gdal_nodata)) {
      series.annotation.nodata = holder.text(*field);
    }
    read_optional(file, [&] { supplement(series, read_plane_metadata(holder, page)); });
    supplement(series, summary.for_position(series.index));
    supplement(series, imagej.for_series(series));
    read_optional(file, [&] { supplement(series, read_geotiff(holder, page, series.first)); });
    read_optional(file, [&] { supplement(series, read_page_tags(holder, page, series)); });
  }
}

}  // namespace

Pages all_pages(File& file) {
  if (file.exceeds_32bit_offsets())
    file.refuse(ErrorKind::unsupported, "is larger than 4 GiB but is not BigTIFF");
  return {file.pinned_file(), file.pages()};
}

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
  const std::vector<std::string> texts = file.descriptions(first);
  FoundSeries found = read_described(file, first, texts, request);
  if (!texts.empty() && texts.front().starts_with("Aperio")) apply_aperio(texts.front(), found);
  for (const Series& series : found.series) check_series(file, series);
  // Each of many images would otherwise hold the OME-XML of all.
  if (found.series.size() == 1 && !found.ome_xml.empty()) {
    found.series.front().description = found.ome_xml;
  }
  add_other_metadata(file, first, found);
  return found;
}

}  // namespace headrace::tiff
