// Images whose values lie in many arrays: TIFF folders, and the files of Imaris and BigDataViewer.
// Each opens as one array, which is a stack of those.
#pragma once

#include <optional>

#include "engine/open_array.h"
#include "format/node.h"

namespace headrace {

// If the node at `location` is such an image, returns it as an array. Otherwise returns the node.
Node assemble(Node node, const Location& location, Call& call);

// The steps of that. The first two return nothing if the HDF5 group is no such file.
std::optional<Metadata> assemble_imaris(const Node& root, const Location& location, Call& call);
std::optional<Metadata> assemble_bdv_hdf5(const Node& root, const Location& location, Call& call);
Array assemble_bdv_xml(const Node& xml, const Location& location, Call& call);
Metadata assemble_tiff_folder(const Node& folder, const Location& location, Call& call);

}  // namespace headrace
