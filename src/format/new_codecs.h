#pragma once

#include <optional>
#include <string_view>

#include "base/call.h"
#include "format/zarr3_codecs.h"

namespace headrace {

// A new array's codecs, order and byte order, from Layout::codec and the source's own, if it has
// any. What the format's other readers might not understand is replaced, with a warning.
Pipeline choose_codecs(std::string_view choice, const std::optional<Pipeline>& kept, int rank,
                       const DataType& type, Format format, const Call& call);

}  // namespace headrace
