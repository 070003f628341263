// ImageJ's binary IJMetadata tag, which Micro-Manager writes too.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

struct ImageJMetadata {
  // The series' channels. Labels name them only if all planes of a channel have the same one.
  Annotation for_series(const Series& series) const;

  std::vector<std::string> labels;     // Of each plane.
  std::vector<ChannelStyle> channels;  // With their colours and windows.
};

ImageJMetadata read_imagej_metadata(File& file, const Directory& first);

}  // namespace headrace::tiff
