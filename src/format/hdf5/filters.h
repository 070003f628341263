#pragma once

#include <string>
#include <vector>

#include "codec/codec.h"
#include "format/hdf5/library.h"

namespace headrace::hdf5 {

struct Filter {
  H5Z_filter_t number = 0;
  std::string name;
  CodecPointer codec;  // Null if we lack it.
};

// In encoding order. `values` is what the dataset stores.
std::vector<Filter> read_filters(hid_t creation, const Items& values);

// Throws ErrorKind::unsupported, naming the filter, unless the library can undo them all.
void require_in_library(const std::vector<Filter>& filters);

// The codecs of those that a chunk's mask does not skip.
std::vector<CodecPointer> applied(const std::vector<Filter>& filters, std::uint32_t mask);

}  // namespace headrace::hdf5
