// The images in a file or a folder that opens as one array, but is not simply one image.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

class ImageSet {
 public:
  using Numbers = std::vector<std::int64_t>;  // Of images, in ascending order.

  struct Images {
    std::vector<Metadata> arrays;
    std::string ome_xml = {};  // If the source has one, with an Image for each of `arrays`.
  };

  // Reads these images in one pass over the source's metadata.
  std::function<Images(const Numbers&, Call&)> read = {};
  Numbers all = {};
  // Those of `all` that the file or the folder holds. The rest are in other files of its dataset.
  Numbers held = {};
  // The image that the opened array is. Empty if that has several positions along an axis.
  std::optional<std::int64_t> opened = {};
  // The warnings that opening gave about what the opened array leaves out.
  std::vector<std::string> omissions = {};
  // If the planes belong on several axes and we cannot tell which: the error for a copy that does
  // not name the axes. It applies to a pyramid, and to any other copy if `refuses_any_copy`.
  std::string refusal = {};
  bool refuses_any_copy = false;
};

}  // namespace headrace
