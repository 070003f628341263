// Which values make the picture.
#pragma once

#include <optional>
#include <string>

#include "engine/region.h"
#include "headrace/preview.h"
#include "tools/preview/subject.h"

namespace headrace::previewing {

// The axis that has each part to play, or -1.
struct Roles {
  int rows = -1;
  int columns = -1;
  int channels = -1;
  int depth = -1;  // What is projected.
};

struct Frame {
  std::int64_t extent(int axis) const { return axis < 0 ? 1 : region.count[axis]; }
  std::int64_t pixels() const { return extent(roles.rows) * extent(roles.columns); }
  // Such as "1 [0, :, 31, ::2, ::2]".
  std::string describe() const;

  Array level;
  std::string path;
  Region region;  // Of that level. An axis without a role has one value.
  Roles roles;
  bool free = false;     // The place of some cut or crop was ours to choose.
  bool cropped = false;  // The whole plane would have taken too much reading.
};

// `focus` is a position at full resolution that free cuts and crops should hold; else the middle.
Frame frame_of(const Subject& subject, const PreviewOptions& options,
               const std::optional<Dims>& focus, Call& call);

// The middle of one stored object that the selection touches, if a listing shows any.
std::optional<Dims> stored_place(const Subject& subject, const PreviewOptions& options,
                                 std::uint64_t memory_limit, Call& call);

}  // namespace headrace::previewing
