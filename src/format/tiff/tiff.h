// Reads TIFF files, and folders of them, as arrays.
//
// The steps, in order:
// - file.h parses the chain of directories.
// - page.h interprets one directory as an image, which is stored in segments: strips or tiles.
// - series.h arranges pages into an array, by one of the conventions in descriptions.h.
// - annotation.h collects what the file says about the values, and makes attributes of it.
// - page_chunker.h divides a page into chunks, and series_locator.h finds them on demand.
// - codec/tiff/ decodes the segments.
#pragma once

#include "format/image_set.h"
#include "format/metadata.h"
#include "format/node.h"
#include "store/pinned_file.h"

namespace headrace {

// Reads the series of images whose number is `path`, or the first that the file holds if the path
// is empty. Returns nothing if there is no such series.
std::optional<Metadata> read_tiff(const PinnedFile& file, std::string_view path, Call& call);

// TIFF files that are to be stacked.
struct TiffFolder {
  std::vector<std::string> keys;  // In the order of their numbers.
  ImageSet images;                // Those of the first file.
  // The voxel size and the channels of Micro-Manager's metadata.txt, as attributes.
  std::string summary;
};

// Looks at the TIFF files at the root of `folder`. The result is an array if they are one OME-TIFF
// dataset, does not exist() if there are none, and otherwise has Node::tiff_folder.
Node read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call);
// Reads one series of such a file, without warnings.
Metadata read_tiff_in_folder(const PinnedFile& file, std::int64_t series, Call& call);

}  // namespace headrace
