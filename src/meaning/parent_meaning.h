// What the groups above an array say about it. An array that is copied by itself leaves them
// behind.
#pragma once

#include "meaning/dataset_model.h"
#include "meaning/meaning.h"
#include "runtime/call.h"

namespace headrace {

struct MeaningInContext {
  Meaning meaning;
  // Whether the array is a variable of a dataset, as xarray sees it.
  bool is_variable = false;
};

// Returns the array's own meaning, completed by one of these:
// - the OME-Zarr image or the N5 pyramid of which it is a level;
// - CF's grid mapping variable beside it, with the coordinates of the map.
// With `all_coordinates`, every coordinate variable gives its axis a step and an origin, or else a
// warning. A parent that cannot be read says nothing.
MeaningInContext read_meaning_in_context(const Array& array, bool all_coordinates,
                                         WarningSet& warnings, Call& call);
// The same without those options.
Meaning read_meaning(const Array& array, Call& call);

}  // namespace headrace
