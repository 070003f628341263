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

#include "format/metadata.h"
#include "store/pinned_file.h"

namespace headrace {

// Reads the series of images whose number is `path`, or the first that the file holds if the path
// is empty. Returns nothing if there is no such series.
std::optional<Metadata> read_tiff(const PinnedFile& file, std::string_view path, Call& call);

// Stacks the TIFF files at the root of `folder` in the order of their numbers, or reads them as one
// OME-TIFF dataset if they are one. Returns nothing if there are none.
std::optional<Metadata> read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call);

}  // namespace headrace
