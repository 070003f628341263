// Reads the values of a slice as planes of doubles, and projects them if asked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/job_group.h"
#include "tools/preview/image_slice.h"

namespace headrace::previewing {

// How the stored values are reduced to one double for each pixel.
struct Reduction {
  // The memory needed while a plane is read: a double, and for a mean also its weight.
  std::size_t bytes_per_pixel() const { return projection == Projection::mean ? 16 : 8; }

  Projection projection = Projection::none;
  // If set, 64-bit values are hashed to 52 bits, so that a double does not merge adjacent labels.
  bool labels = false;
  std::optional<double> missing;  // This value is skipped, as NaN is.
};

// Returns one plane in C order for each channel of the slice, with NaN where there is no value.
// `held` is the memory of those planes plus whatever else the caller holds.
std::vector<double> read_planes(const ImageSlice& slice, const Reduction& reduction,
                                std::uint64_t held, JobGroup& jobs);

}  // namespace headrace::previewing
