// Changing the shape of a stored array.
//
// Invariants:
// - Unless a shrink or an append is unfinished, the values beyond the shape are fill. So growing an
// array never
//   brings old values back.
// - A shrink stores the new shape first and erases afterwards. A crash in between therefore leaves
//   hidden values beyond the edge, and never holes within it.
// - A record with the old shape exists from before the new shape is stored until the erasing is
//   done. Whatever grows the array, a resize or a stream, first finishes the erasing that it
//   records.
// - The erasing is planned before the shape is stored, so a resize that is refused for lack of
//   memory leaves the array as it was.
// - Resizes of one array take turns, where the store has locks.
#pragma once

#include "engine/job_group.h"
#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

// Stores the new shape, calls `on_stored` with the new metadata, and then erases the values outside
// that shape.
void resize_array(Store& store, const Shape& shape, JobGroup& jobs,
                  FunctionRef<void(const Metadata&)> on_stored);
// Adds `count` to the stored extent of the axis, in one atomic step, and returns the new metadata.
// Throws ErrorKind::changed unless the other extents are those of `known`.
Metadata grow_array(Store& store, const Shape& known, int axis, std::int64_t count, JobGroup& jobs);
// Finishes the erasing of an interrupted resize, if there was one. Call it before the array grows.
void finish_resize(Store& store, const Metadata& metadata, Call& call);

// Records that values may be written beyond the stored shape, up to `shape`, as an append does.
// Whatever of them is still beyond the shape then is erased by finish_resize(). Returns whether
// there was a record already.
bool allow_values_up_to(Store& store, const Dims& shape, bool sync, Call& call);

}  // namespace headrace
