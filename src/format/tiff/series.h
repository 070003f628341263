// A series is an array whose planes are pages, shaped as the Python package tifffile does it.
#pragma once

#include "format/tiff/page.h"
#include "headrace/view.h"

namespace headrace::tiff {

// Some pages of one file.
struct Pages {
  std::int64_t count() const { return stride > 0 ? repeats : std::ssize(directories); }

  PinnedFile file;
  std::vector<std::uint64_t> directories = {};  // Zero for a plane that was never stored.
  // If not zero, the first directory stands for `repeats` images that lie this far apart.
  std::uint64_t stride = 0;
  std::int64_t repeats = 0;
};

// Planes that are consecutive pages of one file.
struct Run {
  static constexpr std::int64_t kOwnFile = -1;

  std::int64_t plane = 0;
  std::int64_t count = 0;
  std::int64_t file = kOwnFile;  // Or an index into Series::others.
  std::int64_t page = 0;
};

// The distance from one index of an axis to the next.
struct Spacing {
  char axis;
  double size;
  std::string unit;
};

struct Series {
  Page first;
  // Apart from extents of one, it ends with the shape of a page.
  Shape shape;
  std::string axes;  // A capital for each, or empty.
  Pages pages;
  std::vector<Run> runs;                 // In order. A plane that is in none is fill.
  std::vector<std::string> others = {};  // Keys in the store of `pages.file`.
  bool spans_files = false;              // This series does, or another of the file's.
  std::string description = {};
  std::vector<Spacing> spacings = {};
  std::string nodata = {};
};

struct Request {
  std::int64_t index = 0;
  // Whether to fetch the OME-XML of a file that leaves it to another.
  bool whole_dataset = false;
};

struct Found {
  std::optional<Series> series;  // Empty if the index is too large.
  std::int64_t count = 1;
};

Found read_series(File& file, const Request& request);

}  // namespace headrace::tiff
