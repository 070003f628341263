// Datasets as xarray reads them, which differs from format to format.
#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

// After convert_ome(): marks the arrays that xarray takes for variables, and changes their
// dimension names, fill values and attributes so that it sees in the copy what it saw before.
void convert_variables(const Tree& tree, DatasetModel& dataset, Call& call);

}  // namespace headrace
