// A level or a label image that is copied without the OME-Zarr image of which it is a part.
#pragma once

#include "format/metadata.h"
#include "meaning/image_axes.h"
#include "runtime/call.h"
#include "store/store.h"

namespace headrace {

// What the groups above an array say of it.
struct LoneLevel {
  ImageAxes axes;  // With its own voxel size and origin. Empty if it is no level of an image.
  bool labels = false;
};
LoneLevel lone_level(const Array& array, Call& call);

// Whether the group "labels" just above the location lists it. `store` is its own, or lies below.
bool is_listed_as_labels(const Location& location, const Store& store, Call& call);

// The array's metadata. If `layout` names axes and the array does not, it has the image's names.
Metadata with_image_axes(const Array& array, const Layout& layout, Call& call);

}  // namespace headrace
