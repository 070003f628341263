#include "format/tiff/tiff.h"

#include <algorithm>

#include "base/strings.h"
#include "format/contiguous.h"
#include "format/tiff/annotation.h"
#include "format/tiff/file_set.h"
#include "format/tiff/folder.h"
#include "format/tiff/series_locator.h"

namespace headrace {
namespace tiff {
namespace {

// Limits on treating consecutive uncompressed pages as one contiguous array. A larger plane makes
// good chunks by itself, and more strips in a page take too long to check.
constexpr std::uint64_t kLargestMergedPlane = 4 * kMiB;
constexpr std::int64_t kMostMergedStrips = 256;

// Returns the offset of the array's first value, if all of its values are one run of bytes.
std::optional<std::uint64_t> start_of_all(File& file, const Series& series) {
  const Page& first = series.first;
  const Pages& pages = series.pages;
  if (!first.plain() || series.runs.size() > 1 || !series.others.empty()) return std::nullopt;
  if (pages.stride > 0) return dense_start(file, first);
  const Run& run = series.runs.front();
  const std::uint64_t size = first.stored_size();
  const std::uint64_t all = Dims(series.shape).product() * first.type.size;
  if (run.count == 1 || size > kLargestMergedPlane || run.count * size != all) return std::nullopt;
  std::optional<std::uint64_t> start;
  for (std::int64_t k = 0; k < run.count; ++k) {
    file.call().check();
    const Page page = read_page(file, file.directory(pages.directories[run.page + k]));
    if (page.pixels != first.pixels || !page.plain() || page.segments() > kMostMergedStrips) {
      return std::nullopt;
    }
    const std::optional<std::uint64_t> own = dense_start(file, page);
    if (k == 0) start = own;
    if (!own || *own != *start + k * size) return std::nullopt;
  }
  return start;
}

Pages all_pages(File& file) {
  if (file.overgrown())
    file.refuse(ErrorKind::unsupported, "is larger than 4 GiB but is not BigTIFF");
  return {file.container(), file.pages()};
}

Metadata array_of(File& file, Series series, PageFinder find_pages) {
  const Page& first = series.first;
  Metadata metadata = {.format = Format::tiff,
                       .type = first.type,
                       .order = c_order(static_cast<int>(series.shape.size())),
                       .swapped = first.plain() && first.coding.big_endian};
  annotate(file, series, metadata);
  std::optional<std::uint64_t> start;
  try {
    start = start_of_all(file, series);
  } catch (const Error& error) {
    // Damage in a later page is an error only when that page is read.
    if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
  }
  try {
    if (start) {
      lay_out_contiguous(file.container(), series.shape, {.offset = *start}, metadata);
    } else {
      lay_out_series(std::move(series), std::move(find_pages), metadata);
    }
  } catch (const Error& error) {
    file.refuse(ErrorKind::unsupported, "{}", error.what());
  }
  return metadata;
}

void warn_of_others(const File& file, const Found& found) {
  if (found.count == 1) return;
  file.warn(fmt::format(
      "has {} series of images, and this is the first. Add /0 to /{} to its name to choose one.",
      found.count, found.count - 1));
}

}  // namespace
}  // namespace tiff

std::optional<Metadata> read_tiff(const PinnedFile& container, std::string_view path, Call& call) {
  using namespace tiff;
  const std::int64_t index = path.empty() ? 0 : parse_integer(path).value_or(-1);
  if (index < 0) return std::nullopt;
  File file(container, File::Role::first, call);
  Found found = read_series(file, {.index = index});
  if (!found.series) return std::nullopt;
  if (path.empty()) warn_of_others(file, found);
  return array_of(file, std::move(*found.series), all_pages);
}

std::optional<Metadata> read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call) {
  using namespace tiff;
  std::vector<std::string> keys = list_tiffs(*folder, call);
  if (keys.empty()) return std::nullopt;
  File file(open_required(folder, keys.front(), call), File::Role::first, call);
  Found found = read_series(file, {.whole_dataset = true});
  warn_of_others(file, found);
  Series& series = found.series.value();
  if (!series.spans_files) {
    if (series.shape.size() == kMaxRank)
      file.refuse(ErrorKind::unsupported, "has too many axes to be stacked");
    PageFinder find_pages = stack_files(series, std::move(keys));
    return array_of(file, std::move(series), std::move(find_pages));
  }
  std::vector<std::string_view> used(series.others.begin(), series.others.end());
  std::ranges::sort(used);
  const auto unused = std::count_if(keys.begin() + 1, keys.end(), [&](std::string_view key) {
    return !std::ranges::binary_search(used, key);
  });
  if (unused > 0) {
    file.warn(fmt::format(
        "its first image is read, of which {} of the folder's {} TIFF files are no part", unused,
        keys.size()));
  }
  return array_of(file, std::move(series), all_pages);
}

}  // namespace headrace
