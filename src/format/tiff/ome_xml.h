// What OME-XML says about one image, before it is held against the files.
#pragma once

#include "format/tiff/stack.h"

namespace headrace::tiff {

// Planes that follow each other in the image and in a file.
struct TiffData {
  std::array<std::int64_t, 3> first = {};  // Along OmeImage::axes.
  std::int64_t page = 0;
  std::optional<std::int64_t> count;  // Otherwise all that the file has.
  std::optional<std::string> file;    // As it is spelled. Otherwise the file at hand.
};

// An axis that varies faster within one of Z, C and T.
struct Modulo {
  char along;
  char letter;
  std::int64_t extent;
};

struct OmeImage {
  Axes axes;  // Z, C and T, slowest first. C counts the samples of a pixel too.
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::string type;
  std::vector<TiffData> data;
  std::vector<Modulo> modulos;
  std::vector<Spacing> spacings;
};

// The file at hand.
struct OmeIdentity {
  std::string name;
  std::optional<std::string> uuid = {};  // Otherwise the document's own.
};

struct OmeDocument {
  std::string uuid;
  std::optional<std::string> metadata_file;  // Set if the document only points to that.
  std::int64_t images = 0;                   // Those that have TiffData.
  std::optional<OmeImage> image;
  bool spans_files = false;
};

// Throws ErrorKind::damaged with the cause alone.
OmeDocument parse_ome(std::string_view xml, std::int64_t index, const OmeIdentity& self);

}  // namespace headrace::tiff
