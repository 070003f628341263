// What the volume that holds a path supports.
#pragma once

#include <cstdint>
#include <string>

namespace headrace::os {

struct Volume {
  std::uint64_t serial = 0;
  bool replaces_open_files = false;
};

// The volume of the path's drive or share, ignoring any links further along the path. The answer is
// cached for each volume.
Volume volume_of(const std::string& path);

}  // namespace headrace::os
