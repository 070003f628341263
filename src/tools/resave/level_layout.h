// Chooses the chunks, shards and codec of each level that resave writes.
#pragma once

#include "format/chunk_shapes.h"
#include "format/metadata.h"
#include "headrace/resave.h"

namespace headrace {

// Returns the layout that the challenge tool would choose, if that is valid. Otherwise it follows
// `fitted`, the layout that an ordinary copy derives from the same options.
Layout level_layout(const Metadata& source, const ResaveOptions& options, const Layout& fitted);

// Returns the layout that an entry of a details file asks for.
Layout layout_from_details(const Metadata& source, Blocks listed);

}  // namespace headrace
