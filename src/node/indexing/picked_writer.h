#pragma once

#include "node/indexing/picked.h"

namespace headrace {

// Plans and runs the merging of `given` into the chunks that hold a picked value. Each object is
// written once, and merged again if another writer changed it in between.
void merge_picked(const Picked& picked, const Values& given, JobGroup& jobs);

}  // namespace headrace
