#include "format/tiff/tiff.h"

#include <algorithm>

#include "base/natural_order.h"
#include "base/strings.h"
#include "format/contiguous.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"
#include "format/tiff/series_locator.h"
#include "headrace/text.h"

namespace headrace {
namespace tiff {
namespace {

// Returns the series' pages with one entry for each plane, in the order of the planes.
Pages pages_in_order(Series& series) {
  if (series.pages.stride > 0) return std::move(series.pages);
  const Page& page = series.first;
  const auto [depth, height, width] = page.pixels.extents;
  const std::int64_t values = Dims(series.shape).product();
  Pages pages = {series.pages.file};
  pages.directories.resize(values / (page.pixels.samples * depth * height * width));
  for (const Run& run : series.runs) {
    std::copy_n(series.pages.directories.begin() + run.page, run.count,
                pages.directories.begin() + run.plane);
  }
  return pages;
}

// Returns the keys of the TIFF files at the store's root, in natural order. Empty if the store
// cannot list, or is the destination of a copy.
std::vector<std::string> list_tiffs(Store& folder, Call& call) {
  std::vector<std::string> keys;
  const auto on_entry = [&](const Entry& entry) {
    if (entry.key.starts_with(".headrace")) {
      keys.clear();
      return false;
    }
    const std::string lower = lowercase(entry.key);
    if (entry.is_folder || lower.starts_with('.') ||
        !(lower.ends_with(".tif") || lower.ends_with(".tiff"))) {
      return true;
    }
    if (std::ssize(keys) == kMaxPages) {
      fail(ErrorKind::unsupported, "{}: has more than {} TIFF files", folder.name(), kMaxPages);
    }
    keys.emplace_back(entry.key);
    return true;
  };
  if (!folder.list({.recursive = false}, on_entry, call)) return {};
  std::ranges::sort(keys, natural_less);
  return keys;
}

// Extends `series`, which was read from the first of `keys`, to the stack of all those files. The
// returned function finds the pages of the other files, and throws for one of another shape or
// type.
PageFinder stack_files(Series& series, std::vector<std::string> keys) {
  PageFinder find_pages = [shape = series.shape, type = series.first.type,
                           first = keys.front()](File& file) {
    Series own = read_series(file, {}).series.value();
    if (own.shape != shape || own.first.type != type) {
      file.refuse(
          ErrorKind::damaged,
          "is {} of {}, but the folder's first file, {}, is {} of {}. Move it out of the folder.",
          format_shape(own.shape), own.first.type.name(), first, format_shape(shape), type.name());
    }
    if (own.spans_files) {
      file.refuse(ErrorKind::damaged,
                  "is part of an OME-TIFF dataset that the folder's first file, {}, is not", first);
    }
    return pages_in_order(own);
  };
  series.pages = pages_in_order(series);
  const std::int64_t each = series.pages.count();
  series.runs.clear();
  series.runs.reserve(keys.size());
  for (std::int64_t file = 0; file < std::ssize(keys); ++file) {
    series.runs.push_back({.plane = file * each, .count = each, .file = file - 1});
  }
  series.shape.insert(series.shape.begin(), std::ssize(keys));
  if (!series.axes.empty()) series.axes.insert(0, "F");
  keys.erase(keys.begin());
  series.other_files = std::move(keys);
  return find_pages;
}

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

Pages all_pages(File& file) {
  if (file.exceeds_32bit_offsets())
    file.refuse(ErrorKind::unsupported, "is larger than 4 GiB but is not BigTIFF");
  return {file.pinned_file(), file.pages()};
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
    start = contiguous_start(file, series);
  } catch (const Error& error) {
    // Damage in a later page is an error only when that page is read.
    if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
  }
  try {
    if (start) {
      lay_out_contiguous(file.pinned_file(), series.shape, {.offset = *start}, metadata);
    } else {
      lay_out_series(std::move(series), std::move(find_pages), metadata);
    }
  } catch (const Error& error) {
    file.refuse(ErrorKind::unsupported, "{}", error.what());
  }
  return metadata;
}

void warn_of_other_series(const File& file, const FoundSeries& found) {
  if (found.count == 1) return;
  file.warn(fmt::format(
      "has {} series of images, and this is the first. Add /0 to /{} to its name to choose one.",
      found.count, found.count - 1));
}

}  // namespace
}  // namespace tiff

std::optional<Metadata> read_tiff(const PinnedFile& pinned_file, std::string_view path,
                                  Call& call) {
  using namespace tiff;
  const std::int64_t index = path.empty() ? 0 : parse_integer(path).value_or(-1);
  if (index < 0) return std::nullopt;
  File file(pinned_file, File::Role::primary, call);
  FoundSeries found = read_series(file, {.index = index});
  if (!found.series) return std::nullopt;
  if (path.empty()) warn_of_other_series(file, found);
  return array_of(file, std::move(*found.series), all_pages);
}

std::optional<Metadata> read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call) {
  using namespace tiff;
  std::vector<std::string> keys = list_tiffs(*folder, call);
  if (keys.empty()) return std::nullopt;
  File file(open_required(folder, keys.front(), call), File::Role::primary, call);
  FoundSeries found = read_series(file, {.whole_dataset = true});
  warn_of_other_series(file, found);
  Series& series = found.series.value();
  if (!series.spans_files) {
    if (series.shape.size() == kMaxRank)
      file.refuse(ErrorKind::unsupported, "has too many axes to be stacked");
    PageFinder find_pages = stack_files(series, std::move(keys));
    return array_of(file, std::move(series), std::move(find_pages));
  }
  std::vector<std::string_view> used(series.other_files.begin(), series.other_files.end());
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
