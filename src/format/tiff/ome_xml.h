// Parses what OME-XML says about its images. ome.cc checks that against the files.
#pragma once

#include "format/tiff/descriptions.h"

namespace headrace::tiff {

// Planes that are consecutive both in the image and in a file.
struct TiffData {
  std::array<std::int64_t, 3> first = {};  // Along OmeImage::axes.
  std::int64_t page = 0;
  std::optional<std::int64_t> count;  // If empty, all that the file has.
  std::optional<std::string> file;    // Relative to this file. If empty, this file.
};

// An extra axis that is folded into one of Z, C and T, within which it varies fastest.
struct Modulo {
  char along;
  char letter;
  std::int64_t extent;
};

struct OmeImage {
  Axes axes = {};  // Z, C and T, slowest first. C counts the samples of a pixel too.
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::string type = {};
  std::vector<TiffData> data = {};
  std::vector<Modulo> modulos = {};
  Annotation annotation = {};
  std::string fault = {};  // Why the image is invalid, if it is. The other members are then empty.
};

// Identifies the file that is being read, so that references to it can be recognised.
struct OmeIdentity {
  std::string name;
  std::optional<std::string> uuid = {};  // If empty, the document's own.
};

struct OmeDocument {
  std::string uuid;
  std::optional<std::string> metadata_file;  // Set if the real OME-XML is in that file.
  std::vector<OmeImage> images;              // Those that have TiffData.
};

// Throws ErrorKind::damaged with a message that does not name the file.
OmeDocument parse_ome(std::string_view xml, const OmeIdentity& self);

// Returns the valid `xml` as it is stored apart from the pixels: with only the images that have
// these indices in OmeDocument::images, and with MetadataOnly in place of their TiffData.
std::string metadata_only(std::string_view xml, const ImageSet::Numbers& indices);

}  // namespace headrace::tiff
