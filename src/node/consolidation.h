#pragma once

#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

// What has changed.
enum class Refresh { array, group, with_members };

// After a change to the metadata at the location: copies it into the consolidated metadata of the
// groups that hold it, where they have any. Other readers trust that over the node's own. Where it
// may not be written, this only warns.
void refresh_consolidated(const Location& location, Format format, bool sync, Call& call,
                          Refresh refresh = Refresh::array);

}  // namespace headrace
