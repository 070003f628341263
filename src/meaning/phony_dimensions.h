#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

// Gives the axes that an HDF5 file leaves unnamed the names that the NetCDF library makes up for
// them, such as "phony_dim_0". Without names, xarray cannot open an array.
void name_phony_dimensions(const Tree& tree, DatasetModel& dataset);

}  // namespace headrace
