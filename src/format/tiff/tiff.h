#pragma once

#include "format/metadata.h"
#include "store/pinned_file.h"

namespace headrace {

// The file's first series of images, or the one whose number is `path`. Empty if there is none.
std::optional<Metadata> read_tiff(const PinnedFile& file, std::string_view path, Call& call);

// The TIFF files at the root of `folder`, stacked in natural order. Empty if it has none.
std::optional<Metadata> read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call);

}  // namespace headrace
