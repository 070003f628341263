// Turns what the user asks for into the metadata of a new array. Nothing here does I/O.
#pragma once

#include <string_view>
#include <vector>

#include "format/chunk_shapes.h"
#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

// Returns the format named by `given` or, if that is empty, the one that the location's name
// implies. Throws for a format that cannot be written.
Format choose_format(std::string_view given, std::string_view location);

// Throws ErrorKind::invalid_argument unless the fill value is empty or one value.
void check_fill_size(const ArraySpec& spec);

// The metadata of a new array. Throws ErrorKind::invalid_argument for a spec that cannot be met.
Metadata new_metadata(const ArraySpec& spec, Format format, const Call& call);

// The same for a copy of `source` that has only the source's axes `kept_axes`. Whatever `layout`
// does not specify is taken from the source, with a warning if the format cannot hold it.
Metadata copied_metadata(const Metadata& source, const std::vector<int>& kept_axes,
                         const Shape& shape, const Layout& layout, Format format, const Call& call);
// The codecs that a copy keeps of this chain if its values get another type.
Chain codecs_for_type(const Chain& chain, const DataType& type);
// The chunks and shards that such a copy would keep, if the source has any.
std::optional<Blocks> kept_blocks(const Metadata& source, const std::vector<int>& kept_axes);

// Gives an array the codecs that `choice` names, as Layout::codec does, whether or not its format
// has them. Throws ErrorKind::invalid_argument, and changes nothing, if we cannot write them.
void set_codecs(Metadata& metadata, std::string_view choice);

}  // namespace headrace
