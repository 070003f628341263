// Chooses the levels of a new pyramid, and describes them in OME-Zarr's "multiscales".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "dataset/ome/ome_axes.h"
#include "format/metadata.h"
#include "headrace/copy.h"
#include "kernel/halve.h"
#include "runtime/call.h"

namespace headrace {

// The attributes of an image with this meaning, whose axes are in OME-Zarr's order: version 0.5 in
// Zarr v3, and 0.4 in Zarr v2. Its levels are the arrays "0", "1" and so on, which in Zarr v2 must
// use '/' as their dimension separator. It leaves out the channels' display windows unless the
// meaning has them.
std::string image_attributes(const Meaning& meaning, const DataType& type,
                             const std::vector<Halving>& halvings, Format format);

// Throws ErrorKind::invalid_argument if no pyramid can have this format, type or number of levels.
void check_pyramid(const Pyramid& pyramid, const DataType& type, Format format);
// Returns how to compute each coarser level from the one before it. `levels` includes the full
// resolution. If it is not given, levels are added until one is small. An axis of extent zero is
// one that will grow: it is halved like any other, but does not affect the number of levels.
std::vector<Halving> choose_halvings(AxisList axes, const Shape& shape, std::optional<int> levels,
                                     Halving::Rule rule, const Call& call);
// The mode for categories, and otherwise the mean.
Halving::Rule halving_rule(const Meaning& meaning);
// Makes the halvings leave the missing values out.
void skip_missing(const Meaning& meaning, std::vector<Halving>& halvings);

// Maps a level's indexes to the physical positions of its voxels' centres, for each axis: position
// = index * scale + translation.
struct LevelTransform {
  std::vector<double> scale;
  std::vector<double> translation;
};
// Returns the transform as a "coordinateTransformations" list.
Json transform_to_json(const LevelTransform& transform);
// Appends the levels at `paths` to an entry of "multiscales", and records the downsampling method.
// `finer` is the transform of the level that precedes them.
void append_levels(Json& multiscale, LevelTransform finer, const std::vector<std::string>& paths,
                   const std::vector<Halving>& halvings, Halving::Rule rule);

}  // namespace headrace
