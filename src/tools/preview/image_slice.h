// Chooses the values that a preview draws: the pyramid level, the slice, the crop and the stride.
#pragma once

#include <optional>
#include <string>

#include "engine/array_region.h"
#include "headrace/preview.h"
#include "tools/preview/source_image.h"

namespace headrace::previewing {

// Which axis of the array has each role in the picture, or -1 if none has it.
struct AxisRoles {
  int rows = -1;
  int columns = -1;
  int channels = -1;
  int depth = -1;  // The axis along which values are projected.
};

// The part of one level that is drawn.
struct ImageSlice {
  std::int64_t extent(int axis) const { return axis < 0 ? 1 : region.count[axis]; }
  std::int64_t pixels() const { return extent(roles.rows) * extent(roles.columns); }
  // Returns the level's path and the selection, such as "1 [0, :, 31, ::2, ::2]".
  std::string describe() const;

  Array level;
  std::string path;
  ArrayRegion region;  // A region of `level`. An axis without a role has one value.
  AxisRoles roles;
  bool movable = false;  // Whether the user left the position of a slice or a crop open.
  bool cropped = false;  // Whether the plane was cropped to limit the bytes read.
};

// Chooses what to draw. `focus` is a position at full resolution, on which the slices and crops
// that the user left open are centred. By default they are in the middle, and time is at its start.
ImageSlice choose_slice(const SourceImage& image, const PreviewOptions& options,
                        const std::optional<Dims>& focus, Call& call);

// Returns the middle of one stored object within the selection, as a focus for a sparse array.
// Returns nothing if a listing shows no object, or shows that all are stored.
std::optional<Dims> find_stored_position(const SourceImage& image, const PreviewOptions& options,
                                         std::uint64_t memory_limit, Call& call);

}  // namespace headrace::previewing
