// One layout for the many arrays of a dataset.
#pragma once

#include <string>

#include "format/blocking.h"
#include "meaning/dataset_model.h"

namespace headrace {

// The main arrays get exactly what was asked. They are the full resolutions of images, or without
// images the largest arrays. The others follow them axis by axis, cut down to their own size.
class LayoutFitter {
 public:
  // Refuses chunks and shards that suit no array. It borrows the dataset model.
  LayoutFitter(const DatasetModel& dataset, const Layout& layout);

  Layout fit(const std::string& path, const ArrayModel& array) const;

 private:
  struct Wish {
    Blocking blocking;
    // For extents without names, the main array that they were meant for.
    const ArrayModel* model = nullptr;
  };

  Wish make_wish(const Blocking& blocking, std::string_view what) const;
  SomeExtents extents_for(const Wish& wish, const ArrayModel& array) const;
  bool is_main(const ArrayModel& array) const;

  const DatasetModel& dataset_;
  Layout layout_;
  bool has_images_ = false;
  std::int64_t most_values_ = 0;
  Wish chunks_;
  Wish shards_;
};

// The next level's: as `finer`, without attributes, and with its chunks and shards cut down on the
// axes where the level is smaller than they are. An axis of extent zero keeps them.
Metadata halved_metadata(const Metadata& finer, const Halving& halving);

}  // namespace headrace
