// What the groups above an array say about it. An array that is copied by itself leaves them
// behind.
#pragma once

#include "dataset/dataset_model.h"
#include "meaning/meaning.h"
#include "runtime/call.h"

namespace headrace {

struct MeaningInContext {
  Meaning meaning;
  // Whether the array is a variable of a dataset, as xarray sees it.
  bool is_variable = false;
};

// Gives the MeaningInContext of a view, which has no parent of its own. It is derived from those of
// the view's sources, and only when it is needed.
struct ViewContext {
  std::function<MeaningInContext(bool all_coordinates, WarningSet& warnings, Call& call)> read;
};
// Returns the view with this context.
Array with_context(const Array& view, decltype(ViewContext::read) read);

// The image overrides the attributes of its level, which keep only what OME-Zarr cannot say.
void merge_level(Meaning level, Meaning& meaning);
// In Zarr v2, xarray takes a variable's fill value for its missing value.
void merge_variable_fill(const Metadata& variable, Meaning& meaning);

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
