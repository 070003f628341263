#pragma once

#include <cstdint>
#include <string>

#include "base/box.h"
#include "format/metadata_watch.h"
#include "plan/job.h"
#include "store/store.h"

namespace headrace {

// The part of a stored array that a job reads or writes. It borrows the store and the metadata.
struct Region {
  // All of the array.
  Region(Store& array_store, const Metadata& array_metadata);

  // Gives the job an axis that the array does not have.
  void insert_axis(int axis);
  // From a number for each of the array's axes to one for each of the job's; `other` for those.
  Dims with_job_axes(Dims own, std::int64_t other) const;

  Box all() const { return Box::of(count); }
  // The grid positions of the objects from the first to the last that `box` touches.
  Box objects(const Box& box) const { return window.cells(box, grid.shards); }
  std::int64_t number(const Dims& object) const { return dot(object, grid.object_strides); }
  // The job's values in the object with this number.
  Box in_object(std::int64_t object) const;
  // Whether `part` is all that the array has in that cell of a grid of cells of this size.
  bool covers(const Box& part, const Dims& cell, const Dims& size) const;
  // Whether the job fills every such cell that it touches, beyond the array's edge too. Only then
  // can a writer ignore what is there, since another may have moved the edge.
  bool fills_all(const Dims& size) const;
  // Whether it changes only a part of what the array has in some object.
  bool cuts_objects() const;
  std::string object_name(std::int64_t object) const;

  // Throws ErrorKind::changed unless the store still has this array, and all of this part of it.
  void require_current(Call& call, MetadataWatch::Use use = MetadataWatch::Use::read) const;
  // Runs `read`. If that meets damage, a replaced array is the better explanation.
  void blaming_replacement(FunctionRef<void()> read) const;
  // As MetadataWatch::metadata_version().
  std::uint64_t metadata_version() const {
    return metadata->watch ? metadata->watch->metadata_version() : 0;
  }

  ArrayDesc desc() const;

  Store* store;
  const Metadata* metadata;
  Grid grid;
  Window window;
  Dims count;

 private:
  Dims inserted_;  // The axes that were inserted, in that order.
};

}  // namespace headrace
