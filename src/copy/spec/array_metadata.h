#pragma once

#include "base/function_ref.h"
#include "copy/spec/copy_spec.h"
#include "meaning/dataset_model.h"

namespace headrace {

// Gives each array of the dataset model, and each new level, its metadata. `charge` is told the
// memory that this comes to hold, and may throw.
std::vector<NewArray> design_arrays(DatasetModel& dataset, const Layout& layout,
                                    const DesignHooks& hooks,
                                    FunctionRef<void(std::uint64_t)> charge, Call& call);

}  // namespace headrace
