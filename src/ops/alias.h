#pragma once

#include "base/call.h"
#include "headrace/location.h"

namespace headrace {

// Before `destination` is overwritten. Throws ErrorKind::invalid_argument if it overlaps the source
// under another name, such as a web server's, a second endpoint's or a mount's. Names cannot show
// that, so it stores a small object there for a moment, and looks for it from the source.
void require_no_alias(const Location& source, const Location& destination, Call& call);

}  // namespace headrace
