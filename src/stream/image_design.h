// Decides what the OME-Zarr images of a new stream look like. Nothing here does I/O.
#pragma once

#include <string>
#include <vector>

#include "headrace/stream.h"
#include "kernel/halve.h"
#include "meaning/meaning.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// All positions' images are alike, but for their names and places.
class ImageDesign {
 public:
  // `shape` is in the order of acquisition, with zero on the first axis. Warns of axes that it had
  // to guess. Throws ErrorKind::invalid_argument if `spec` describes no image.
  ImageDesign(const StreamSpec& spec, Shape shape, const DataType& type, Format format, Call& call);

  const Acquisition& acquisition() const { return acquisition_; }
  // These are about the stored axes, which are in OME-Zarr's order.
  const Shape& shape() const { return shape_; }
  const AxisList& axes() const { return meaning_.axes; }
  const std::vector<Halving>& halvings() const { return halvings_; }
  // Takes chunks or shards in the order of acquisition, with or without the axis of positions.
  Blocking stored_blocking(Blocking given) const;
  // The attributes of this position's image, or of the only image.
  std::string attributes(std::size_t position) const;

 private:
  // Returns a name for each of `rank` axes, and finds the axis of positions among them.
  DimensionNames name_axes(std::size_t rank);
  void name_positions(const Shape& shape, Call& call);
  void choose_channels(const AxisList& acquired);

  const StreamSpec& spec_;
  const DataType type_;
  const Format format_;
  Acquisition acquisition_;
  std::optional<std::size_t> position_axis_;
  std::vector<int> order_;  // For each stored axis: its place among those acquired, but positions.
  Shape shape_;
  Meaning meaning_;
  std::vector<Halving> halvings_;
};

}  // namespace headrace::streaming
