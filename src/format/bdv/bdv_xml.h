// Parses the XML that describes a dataset of BigDataViewer.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// One channel of one tile, angle and illumination.
struct BdvSetup {
  std::string channel = {};  // Its name.
  std::string view = {};     // Equal for the setups that differ only in their channel.
  // These are in the order x, y, z. The origin is left out if the view is rotated or sheared.
  std::optional<std::array<double, 3>> voxel_size = {};
  std::optional<std::array<double, 3>> origin = {};
  std::string unit = {};
};

struct BdvDescription {
  std::string format;     // Such as "bdv.hdf5".
  std::string container;  // The path of the file or folder with the values.
  std::map<std::int64_t, BdvSetup> setups;
};

// Judges by the first bytes of a file.
bool is_bdv_xml(std::string_view start);
// Throws ErrorKind::damaged with a message that does not name the file.
BdvDescription parse_bdv_xml(std::string_view xml);

}  // namespace headrace
