// A series is an array whose planes are pages. It gets the shape that the Python package tifffile
// gives it.
#pragma once

#include <functional>
#include <set>
#include <span>

#include "format/image_set.h"
#include "format/tiff/annotation.h"
#include "format/tiff/page.h"
#include "headrace/view.h"

namespace headrace::tiff {

// A list of pages of one file.
struct Pages {
  std::int64_t count() const { return stride > 0 ? repeats : std::ssize(directories); }

  PinnedFile file;
  std::vector<std::uint64_t> directories = {};  // Offsets. Zero for a plane that was never stored.
  // If not zero, the first directory stands for `repeats` images that lie this far apart.
  std::uint64_t stride = 0;
  std::int64_t repeats = 0;
};

// Planes that are consecutive pages of one file.
struct Run {
  static constexpr std::int64_t kPrimaryFile = -1;

  std::int64_t plane = 0;  // The first plane.
  std::int64_t count = 0;
  std::int64_t file = kPrimaryFile;  // Or an index into Series::other_files.
  std::int64_t page = 0;             // The first page, as an index into that file's Pages.
};

// Lists the pages of one of Series::other_files, which the series' runs index. It may be called on
// any thread.
using PageFinder = std::function<Pages(File&)>;
Pages all_pages(File& file);

struct Series {
  // The axis of the channels, which is C or else S, or npos if there is neither.
  std::size_t channel_axis() const { return axes.find(axes.find('C') != axes.npos ? 'C' : 'S'); }
  std::int64_t channels() const { return channel_axis() == axes.npos ? 1 : shape[channel_axis()]; }

  Page first;
  // Apart from extents of one, the shape ends with that of a page.
  Shape shape;
  std::string axes;  // A capital letter for each axis, or empty.
  Pages pages;       // Those in the primary file.
  // Sorted by plane, and disjoint. A plane that is in no run reads as fill.
  std::vector<Run> runs;
  // The keys of the secondary files, in the store of `pages.file`.
  std::vector<std::string> other_files = {};
  PageFinder find_pages = all_pages;
  std::optional<PinnedFile> file_of_first = {};  // Set if `first` is in a secondary file.
  std::int64_t index = 0;                        // Its number among the file's series.
  std::string description = {};
  Annotation annotation = {};
};

struct SeriesRequest {
  // Whether the series is wanted, if `first` is the first that the file holds.
  bool wants(std::int64_t index, std::int64_t first = 0) const {
    return indices.empty() ? index == first : std::ranges::binary_search(indices, index);
  }

  ImageSet::Numbers indices = {};  // Empty for the first series that the file holds.
  // If the file is read for its folder: the keys of all TIFF files there. It then holds the series
  // that they hold, and its OME-XML is fetched from another file if it only points to that.
  std::span<const std::string> folder = {};
};

struct FoundSeries {
  std::vector<Series> series = {};  // Those that were requested and exist.
  // The series that are images, unlike a slide's thumbnail or label, and those of them with planes
  // in this file.
  ImageSet::Numbers images = {0};
  ImageSet::Numbers held = {0};
  std::set<std::string> other_files = {};  // The keys of all other files in which images lie.
  std::string ome_xml = {};                // Set if that is what arranged the series.
};

FoundSeries read_series(File& file, const SeriesRequest& request);

}  // namespace headrace::tiff
