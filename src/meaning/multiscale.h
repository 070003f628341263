// The levels of a pyramid, and how OME-Zarr describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"
#include "headrace/copy.h"
#include "kernel/halve.h"
#include "meaning/image_axes.h"
#include "runtime/call.h"

namespace headrace {

// An image whose levels are the arrays "0", "1" and so on. In Zarr v2, their keys must have '/'.
struct Multiscale {
  DimensionNames dims;            // Of every level.
  std::vector<Halving> halvings;  // One for each level but the first.
  std::string attributes;         // Of the group: OME-Zarr 0.5 in Zarr v3, and 0.4 in Zarr v2.
};

// `dims` may be empty. An axis of extent zero is one that will grow: it is halved like any other,
// but has no say in the number of levels. Throws ErrorKind::invalid_argument for what cannot be
// such an image.
Multiscale design_multiscale(const DimensionNames& dims, const Shape& shape, const DataType& type,
                             const Pyramid& pyramid, Format format, const Call& call);
// The same for axes that are known, with the sizes that the source has.
Multiscale design_multiscale(ImageAxes axes, const Shape& shape, const DataType& type,
                             const Pyramid& pyramid, Format format, const Call& call);

// The parts of that, for an image that exists.

// Refuses a format, a type or a number of levels that no pyramid can have.
void check_pyramid(const Pyramid& pyramid, const DataType& type, Format format);
std::vector<Halving> choose_halvings(ImageAxes axes, const Shape& shape, std::optional<int> levels,
                                     Halving::Rule rule, const Call& call);

// Where the centres of a level's voxels lie.
struct Placement {
  std::vector<double> scale;
  std::vector<double> translation;
};
// The "coordinateTransformations" that say so.
Json placement_to_json(const Placement& placement);
// Adds to an entry of "multiscales" the levels at `paths`, which follow one that lies at `finer`.
void describe_levels(Json& multiscale, Placement finer, const std::vector<std::string>& paths,
                     const std::vector<Halving>& halvings, Halving::Rule rule);

}  // namespace headrace
