#pragma once

#include "headrace/loader.h"

namespace headrace::loading {

// Refuses options that make no sense whatever is stored, and fills in sample_ndim and stride.
LoaderOptions settled(LoaderOptions options);

}  // namespace headrace::loading
