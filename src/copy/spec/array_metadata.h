#pragma once

#include "base/function_ref.h"
#include "copy/spec/copy_spec.h"
#include "dataset/dataset_model.h"

namespace headrace::copying {

// Builds the metadata of one array of the dataset model, in exactly this layout.
Metadata modelled_metadata(const ArrayModel& array, const DatasetModel& dataset,
                           const Layout& layout, const Call& call);

// Builds the metadata of each array of the dataset model and of each new pyramid level. `charge` is
// called with the bytes of memory that the result takes, and may throw.
std::vector<NewArray> build_new_arrays(DatasetModel& dataset, const Layout& layout,
                                       const CopySpecHooks& hooks,
                                       FunctionRef<void(std::uint64_t)> charge, Call& call);

}  // namespace headrace::copying
