// What comes before the values in a .npy file.
#pragma once

#include <string>

#include "format/numpy_type.h"
#include "headrace/view.h"
#include "store/pinned_file.h"

namespace headrace {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string bytes;  // All of it, as stored.
  StoredType stored;
  Shape shape;
  bool fortran_order = false;
};

NpyHeader read_npy_header(const PinnedFile& file, Call& call);

// Makes the header for values in C order and the machine's byte order. It uses the oldest version
// of the format that can describe them.
std::string npy_header_bytes(const DataType& type, const Shape& shape);

}  // namespace headrace
