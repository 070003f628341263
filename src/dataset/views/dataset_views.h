// Selects from, casts and unpacks all arrays of a dataset.
#pragma once

#include "dataset/views/open_dataset.h"

namespace headrace {

// What to do, in this order. Each step is as in headrace/views.h.
struct DatasetChanges {
  bool empty() const {
    return filter.empty() && by_position.empty() && by_name.empty() && !unpack && !cast_type;
  }

  MemberFilter filter = {};
  Selection by_position = {};
  NamedSelection by_name = {};
  bool unpack = false;
  std::optional<DataType> unpacked_type = {};
  std::optional<DataType> cast_type = {};
};

Group change_dataset(const Group& group, const DatasetChanges& changes, Call& call);

// How many indices of the full resolution's axis `full_axis` make one of the level's `axis`.
double downsampling_factor(const Variable& level, int axis, const Variable& full, int full_axis);

}  // namespace headrace
