// What Micro-Manager adds to its files: a summary of the acquisition, notes on each plane, and an
// index map that gives each page's channel, slice, frame and stage position.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

struct MicroManagerSummary {
  Annotation for_position(std::int64_t index) const;

  Annotation common;
  std::vector<Annotation> positions;
};

// Reads the summary in the file's header, or else the one in the notes on its first plane.
MicroManagerSummary read_summary(File& file, const Directory& first);
// Reads the summary in the metadata.txt that accompanies a folder with a file for each plane.
MicroManagerSummary read_summary(const std::shared_ptr<Store>& folder, Call& call);
Annotation read_plane_metadata(File& file, const Directory& directory);

bool has_index_map(File& file);
// Makes a series for each stage position, from the index maps of the file and of the acquisition's
// other files. It serves where the OME-XML is missing, as it is after a crash.
std::optional<FoundSeries> read_index_maps(File& file, const SeriesRequest& request);

// Whether the file is part of an NDTiff dataset, whose planes only a separate index arranges.
bool is_ndtiff(File& file);
inline constexpr std::string_view kNdTiffRefusal =
    "is NDTiff, whose planes we cannot arrange on their axes. In Python, read one of its TIFF "
    "files with tifffile.imread() and give the result to hr.copy(). Or copy that file with --dims, "
    "such as t,y,x, to take its planes in the order in which they were stored.";

}  // namespace headrace::tiff
