// Adapts the one layout that the user asked for to each of a dataset's arrays.
#pragma once

#include <string>

#include "dataset/dataset_model.h"
#include "format/chunk_shapes.h"

namespace headrace::copying {

// The main arrays get exactly the requested chunks and shards. They are the full resolutions of
// images or, if there are no images, the largest arrays. The other arrays follow them axis by axis,
// clamped to their own shape. The chunks that we choose for an image hold one time point and one
// channel.
class LayoutFitter {
 public:
  // Throws if the chunks or shards suit no array. The dataset model must outlive this object.
  LayoutFitter(const DatasetModel& dataset, const Layout& layout);

  Layout fit(const std::string& path, const ArrayModel& array) const;

 private:
  // The chunks, or the shards, that the user asked for.
  struct RequestedExtents {
    Blocking blocking;
    // If the extents have no axis names, this is the main array that they are taken to describe.
    const ArrayModel* model = nullptr;
  };

  RequestedExtents make_request(const Blocking& blocking, std::string_view what) const;
  PartialExtents extents_for(const RequestedExtents& request, const ArrayModel& array) const;
  bool is_main(const ArrayModel& array) const;
  void choose_image_chunks(const ArrayModel& array, const std::optional<Blocks>& kept,
                           const PartialExtents& shards, Layout& layout,
                           PartialExtents& chunks) const;

  const DatasetModel& dataset_;
  Layout layout_;
  bool has_images_ = false;
  std::int64_t max_values_ = 0;
  RequestedExtents chunks_;
  RequestedExtents shards_;
};

// Whether the array is an image with several time points or channels.
bool has_times_or_channels(const ArrayModel& array);

// Returns those of an array's attributes that say how to read its values, wherever they lie. So
// they hold for every level of a pyramid.
std::string value_attributes(const std::string& attributes);

// Returns the metadata of the next pyramid level. It is that of `finer` with only its
// value_attributes(), and with the chunks and shards clamped to the smaller shape. They are not
// clamped on an axis of extent zero.
Metadata halved_metadata(const Metadata& finer, const Halving& halving);

}  // namespace headrace::copying
