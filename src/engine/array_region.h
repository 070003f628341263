#pragma once

#include <cstdint>
#include <string>

#include "base/box.h"
#include "format/metadata_watch.h"
#include "plan/job.h"
#include "store/store.h"

namespace headrace {

// The part of a stored array or a view that a job reads or writes. The store and the metadata must
// outlive it.
//
// Boxes are in job coordinates, which run from zero to `count`, and `window` maps those to
// positions in the array. An "object" is what the store holds under one key: a shard, or a chunk if
// there are no shards. An object's number is its place in C order among all of the array's objects.
struct ArrayRegion {
  // All of the array.
  ArrayRegion(Store& array_store, const Metadata& array_metadata);

  // Gives the job an axis that the array does not have.
  void insert_axis(int axis);
  // Turns a value for each of the array's axes into one for each of the job's. Inserted axes get
  // `other`.
  Dims with_job_axes(Dims own, std::int64_t other) const;

  Box all() const { return Box::of(count); }
  // The grid positions of the objects from the first to the last that `box` touches.
  Box objects(const Box& box) const { return window.cells(box, grid.shards); }
  std::int64_t number(const Dims& object) const { return dot(object, grid.object_strides); }
  // The job's values in the object with this number.
  Box in_object(std::int64_t object) const;
  // Whether `part` is all that the array has in this cell of a grid whose cells have this size.
  bool covers(const Box& part, const Dims& cell, const Dims& size) const;
  // Whether the job fills every cell of this size that it touches, even beyond the array's edge.
  // Only then can a writer ignore the old values, since another writer may have grown the array.
  bool fills_all(const Dims& size) const;
  // Whether the job covers only a part of the array's values in some object.
  bool cuts_objects() const;
  std::string object_name(std::int64_t object) const;

  // Throws ErrorKind::changed unless the store still has this array, and all of this part of it.
  void require_current(Call& call, MetadataWatch::Use use = MetadataWatch::Use::read) const;
  // Runs `read`. If that fails with ErrorKind::damaged and the array turns out to have been
  // replaced, throws ErrorKind::changed instead, since that is the real cause.
  void detect_replacement_on_error(FunctionRef<void()> read) const;
  // As MetadataWatch::metadata_version().
  std::uint64_t metadata_version() const {
    return metadata->watch ? metadata->watch->metadata_version() : 0;
  }

  // Describes the region to the planner.
  ArrayDesc desc() const;

  Store* store;
  const Metadata* metadata;
  Grid grid;
  Window window;
  Dims count;  // The job's extent along each axis.
  // Reads evict each object from the page cache when they are done with it. It is for a job that
  // reads back its own output, and never for a source, whose pages others may be using.
  bool evicts = false;

 private:
  Dims inserted_;  // The axes that were inserted, in that order.
};

}  // namespace headrace
