// What opens as one array although its values lie in many: TIFF folders, the files of Imaris and
// BigDataViewer, and Zarr arrays with a rectilinear grid.
#pragma once

#include <optional>

#include "engine/open_array.h"
#include "format/node.h"

namespace headrace {

// If the node at `location` is one of those, returns it as an array. Otherwise returns the node.
Node assemble(Node node, const Location& location, Call& call);

// The steps of that. The first two return nothing if the HDF5 group is no such file.
std::optional<Metadata> assemble_imaris(const Node& root, const Location& location, Call& call);
std::optional<Metadata> assemble_bdv_hdf5(const Node& root, const Location& location, Call& call);
Array assemble_bdv_xml(const Node& xml, const Location& location, Call& call);
Array assemble_rectilinear(const Node& node, const Location& location);
Metadata assemble_tiff_folder(const Node& folder, const Location& location, Call& call);

}  // namespace headrace
