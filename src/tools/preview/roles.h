#pragma once

#include "tools/preview/frame.h"

namespace headrace::previewing {

// From what is known of the axes, and from how many values of each are selected.
Roles assign_roles(const Subject& subject, const Dims& count, Projection projection);

}  // namespace headrace::previewing
