// Checks that keep a copy or a write from destroying its own source.
//
// A source and a destination may not overlap, with one exception. Values that are computed from
// their own destination are first stored in a staging folder (kStagedPrefix) directly below it, and
// then copied over it. preserved_staging_folder() is the only test for that case, so the folder
// that the checks allow is always the one that overwriting leaves alone.
#pragma once

#include <string>

#include "headrace/group.h"
#include "headrace/location.h"
#include "store/store.h"

namespace headrace {

// The name of `source` if it is a staging folder directly below `target`, and otherwise empty.
std::string preserved_staging_folder(const Store& source, const Store& target);

// Throws ErrorKind::invalid_argument if one lies within the other, where the store of a view stands
// for all of its sources. With `through_links`, also if
// the source depends on a symbolic link that leads into the target, which takes a listing.
void require_no_overlap(const Store& source, const Store& target, bool through_links = false);

// Call this before `destination` is overwritten. It makes the check of require_no_overlap(), and
// also throws if the two overlap under different names, for example through a web server, a second
// endpoint or a mount. Names cannot show that, so it stores a small probe object in the destination
// for a moment, and looks for it from the source.
void require_no_alias(const ArrayOrGroup& source, const Location& destination, Call& call);

}  // namespace headrace
