// A series is an array whose planes are pages. It gets the shape that the Python package tifffile
// gives it.
#pragma once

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

// The physical distance from one index of an axis to the next.
struct Spacing {
  char axis;
  double size;
  std::string unit;
};

struct Series {
  Page first;
  // Apart from extents of one, the shape ends with that of a page.
  Shape shape;
  std::string axes;  // A capital letter for each axis, or empty.
  Pages pages;       // Those in the primary file.
  // Sorted by plane, and disjoint. A plane that is in no run reads as fill.
  std::vector<Run> runs;
  // The keys of the secondary files, in the store of `pages.file`.
  std::vector<std::string> other_files = {};
  // Whether this series, or another in the same OME-XML, has planes in other files.
  bool spans_files = false;
  std::string description = {};
  std::vector<Spacing> spacings = {};
  std::string nodata = {};  // The text of GDAL's NODATA tag.
};

struct SeriesRequest {
  std::int64_t index = 0;  // Which of the file's series is wanted.
  // Whether to fetch the OME-XML from another file, if this one only points to it.
  bool whole_dataset = false;
};

struct FoundSeries {
  std::optional<Series> series;  // Empty if the index is too large.
  std::int64_t count = 1;        // How many series the file has.
};

FoundSeries read_series(File& file, const SeriesRequest& request);

}  // namespace headrace::tiff
