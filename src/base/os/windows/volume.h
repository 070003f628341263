#pragma once

#include <cstdint>
#include <string>

namespace headrace::os {

struct Volume {
  std::uint64_t serial = 0;
  bool replaces_open_files = false;
};

// The one at the path's drive or share, whatever links follow. Each is asked only once.
Volume volume_of(const std::string& path);

}  // namespace headrace::os
