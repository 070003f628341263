// Finds the stored arrays in which a region of a view lies, and describes them to the planner.
#pragma once

#include "engine/view/view_tree.h"

namespace headrace {

// Cuts a box of a view's region into the parts that lie in each leaf.
class LeafWalk {
 public:
  // `view` must outlive the walk.
  LeafWalk(const ArrayRegion& view, const Box& box);

  // Advances to the next leaf. Returns false at the end.
  bool next();
  const ViewLeaf& leaf() const { return *leaf_; }
  const Mapping& mapping() const { return mapping_; }
  // Whether the box has no part beyond the current one.
  bool is_last() const { return rest_.empty(); }
  // Whether the view has its own fill value where the leaf has no chunk.
  bool keeps_fill() const;

 private:
  const ArrayRegion& view_;
  std::vector<Box> rest_;
  const ViewLeaf* leaf_ = nullptr;
  Mapping mapping_;
};

// ViewLeaf::desc() with the job's axes. Its window starts at the corner of the mapping's box.
ArrayDesc desc_in_job(const ViewLeaf& leaf, const Mapping& mapping);
// As ArrayRegion::desc(): the grid of the leaf that holds most of the region, which steers the
// planner's estimates, and the largest costs of any leaf, which bound the memory.
ArrayDesc view_desc(const ArrayRegion& view);

}  // namespace headrace
