#pragma once

#include <optional>

#include "format/zarr/zarr3_codecs.h"
#include "runtime/call.h"

namespace headrace {

// A new array's codecs, order and byte order, from the layout and the source's own, if it has
// any. What the format's other readers might not understand is replaced, with a warning.
Pipeline choose_codecs(const Layout& layout, const std::optional<Pipeline>& kept, int rank,
                       const DataType& type, Format format, const Call& call);

}  // namespace headrace
