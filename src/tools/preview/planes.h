#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/job_group.h"
#include "tools/preview/frame.h"

namespace headrace::previewing {

struct Reduction {
  // While a plane is read.
  std::size_t bytes_for_each_pixel() const { return projection == Projection::mean ? 16 : 8; }

  Projection projection = Projection::none;
  bool labels = false;  // Values beyond what a double holds become other, distinct ones.
  std::optional<double> missing;
};

// A plane in C order for each of the frame's channels, with NaN where there is no value. `held` is
// the memory of these and of whatever else the caller has.
std::vector<double> read_planes(const Frame& frame, const Reduction& reduction, std::uint64_t held,
                                JobGroup& jobs);

}  // namespace headrace::previewing
