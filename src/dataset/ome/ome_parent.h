// Looks up the OME-Zarr metadata above the source of a copy. When one level or one label image is
// copied by itself, its axes and its role are stated only in the groups above it.
#pragma once

#include "dataset/ome/ome_axes.h"
#include "format/metadata.h"
#include "runtime/call.h"
#include "store/store.h"

namespace headrace {

// The OME-Zarr image of which an array is a level.
struct EnclosingImage {
  Location location;
  std::string attributes;  // JSON text.
  Meaning level;           // What those say about the array.
};
std::optional<EnclosingImage> find_enclosing_image(const Array& array, Call& call);

// Returns what the enclosing image says about the array, as read_ome_level() does, or nothing if
// the array is no level. The values are categories also if only a "labels" group says so.
std::optional<Meaning> read_level_meaning(const Array& array, Call& call);

// Whether the parent of `location` is a group named "labels" that lists it. `store` is the store of
// the location, or of something below it.
bool is_listed_as_labels(const Location& location, const Store& store, Call& call);

}  // namespace headrace
