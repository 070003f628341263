#pragma once

#include "engine/job_group.h"
#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

// Stores the shape, tells `on_stored`, and then erases what falls outside. All is planned first.
void resize_array(Store& store, const Shape& shape, JobGroup& jobs,
                  FunctionRef<void(const Metadata&)> on_stored);
// Does the erasing that an interrupted resize has left. It must come before the array grows.
void finish_resize(Store& store, const Metadata& metadata, Call& call);

}  // namespace headrace
