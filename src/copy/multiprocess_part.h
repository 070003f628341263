// Runs one part of a copy that many processes make together (CopyOptions::part).
//
// A part is a Job over its share of the source's tasks, with a journal of its own. Parts of a copy
// into an existing array need nothing more. Parts that make a new array or group synchronise
// through a PartCoordinator. The part which finds that all have ended writes the remaining pyramid
// levels and publishes. Any part may be run again at any time, even after the result is published.
#pragma once

#include "copy/context.h"

namespace headrace::copying {

// As run() and plan() in driver.h.
Stats run_part(Context& context, Part part);
Plan plan_part(Context& context, Part part);

}  // namespace headrace::copying
