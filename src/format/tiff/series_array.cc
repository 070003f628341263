#include "format/tiff/series_array.h"

#include "format/contiguous.h"
#include "format/tiff/micromanager.h"
#include "format/tiff/ome_xml.h"
#include "format/tiff/series_locator.h"

namespace headrace::tiff {
namespace {

// Limits on treating consecutive uncompressed pages as one contiguous array. A larger plane makes
// good chunks by itself, and more strips in a page take too long to check.
constexpr std::uint64_t kMaxMergedPlaneSize = 4 * kMiB;
constexpr std::int64_t kMaxMergedStrips = 256;

// Returns the offset of the array's first value, if all of its values are one run of bytes.
std::optional<std::uint64_t> contiguous_start(File& file, const Series& series) {
  const Page& first = series.first;
  const Pages& pages = series.pages;
  if (!first.plain() || series.runs.size() > 1 || !series.other_files.empty()) return std::nullopt;
  if (pages.stride > 0) return dense_start(file, first);
  const Run& run = series.runs.front();
  const std::uint64_t size = first.stored_size();
  const std::uint64_t all = Dims(series.shape).product() * first.type.size;
  if (run.count == 1 || size > kMaxMergedPlaneSize || run.count * size != all) return std::nullopt;
  std::optional<std::uint64_t> start;
  for (std::int64_t k = 0; k < run.count; ++k) {
    file.call().check();
    const Page page = read_page(file, file.directory(pages.directories[run.page + k]));
    if (page.pixels != first.pixels || !page.plain() || page.segments() > kMaxMergedStrips) {
      return std::nullopt;
    }
    const std::optional<std::uint64_t> own = dense_start(file, page);
    if (k == 0) start = own;
    if (!own || *own != *start + k * size) return std::nullopt;
  }
  return start;
}

ImageSet::Images read_images(const PinnedFile& pinned_file, const SeriesRequest& request,
                             Call& call) {
  File file(pinned_file, File::Role::primary, call);
  FoundSeries found = read_series(file, request);
  if (found.series.size() != request.indices.size()) {
    file.refuse(ErrorKind::damaged, "its pages do not hold all the images that it describes");
  }
  ImageSet::Images images;
  for (Series& series : found.series) images.arrays.push_back(array_of(file, std::move(series)));
  if (!found.ome_xml.empty()) images.ome_xml = metadata_only(found.ome_xml, request.indices);
  return images;
}

}  // namespace

Metadata array_of(File& file, Series series) {
  const Page& first = series.first;
  Metadata metadata = {.format = Format::tiff,
                       .type = first.type,
                       .order = c_order(static_cast<int>(series.shape.size())),
                       .swapped = first.plain() && first.coding.big_endian};
  annotate(file, series, metadata);
  std::optional<std::uint64_t> start;
  try {
    start = contiguous_start(file, series);
  } catch (const Error& error) {
    // Damage in a later page is an error only when that page is read.
    if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
  }
  try {
    if (start) {
      lay_out_contiguous(file.pinned_file(), series.shape, {.offset = *start}, metadata);
    } else {
      lay_out_series(std::move(series), metadata);
    }
  } catch (const Error& error) {
    file.refuse(ErrorKind::unsupported, "{}", error.what());
  }
  return metadata;
}

Metadata array_of_first(File& file, FoundSeries found, std::vector<std::string> folder) {
  ImageSet set = {.all = found.images, .held = found.held, .opened = found.series.front().index};
  if (found.images.size() > 1) {
    const std::string advice =
        folder.empty() ? fmt::format(
                             "Add /{} to /{} to its name to choose one, or copy it with "
                             "--series all.",
                             found.images.front(), found.images.back())
                       : "Copy it with --series to choose one, or all.";
    file.call().warn(set.omissions.emplace_back(first_of_several(file, found, advice)));
  }
  if (is_ndtiff(file)) {
    file.warn("is NDTiff, whose planes are read in the order in which they were stored");
    set.refusal = fmt::format("{}: {}", file.pinned_file().name(), kNdTiffRefusal);
    set.refuses_any_copy = true;
  }
  Metadata metadata = array_of(file, std::move(found.series.front()));
  if (set.omissions.empty() && set.refusal.empty()) return metadata;
  set.read = image_reader(file, std::move(folder));
  metadata.image_set = std::make_shared<ImageSet>(std::move(set));
  return metadata;
}

decltype(ImageSet::read) image_reader(const File& file, std::vector<std::string> folder) {
  return [pinned_file = file.pinned_file(), keys = std::move(folder)](
             const ImageSet::Numbers& numbers, Call& call) {
    return read_images(pinned_file, {numbers, keys}, call);
  };
}

std::string first_of_several(const File& file, const FoundSeries& found, std::string_view advice) {
  return fmt::format("{}: has {} series of images{}, and this is the first{}. {}",
                     file.pinned_file().name(), found.images.size(),
                     found.held == found.images ? "" : " together with other files",
                     found.held.front() == found.images.front()
                         ? ""
                         : fmt::format(" that it holds, number {}", found.held.front()),
                     advice);
}

}  // namespace headrace::tiff
