// How resave stores one level of an image.
#pragma once

#include "format/blocking.h"
#include "format/metadata.h"
#include "headrace/resave.h"

namespace headrace {

// What the tool would choose, where that can be written. Elsewhere it follows `fitted`, which is
// what a copy makes of the same options.
Layout level_layout(const Metadata& source, const ResaveOptions& options, const Layout& fitted);

// The same for an entry of a details file.
Layout listed_layout(const Metadata& source, Blocks listed);

}  // namespace headrace
