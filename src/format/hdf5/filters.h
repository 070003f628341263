// Maps a dataset's filter pipeline to our codecs.
#pragma once

#include <string>
#include <vector>

#include "codec/codec.h"
#include "format/hdf5/library.h"

namespace headrace::hdf5 {

struct Filter {
  H5Z_filter_t number = 0;
  std::string name;
  CodecPointer codec;  // Null if we have no codec for this filter.
};

// Returns the filters in encoding order. `values` describes what the dataset stores.
std::vector<Filter> read_filters(hid_t creation, const ItemType& values);

// Throws ErrorKind::unsupported, naming the filter, unless libhdf5 can decode all of them.
void require_in_library(const std::vector<Filter>& filters);

// Returns the codecs of the filters that a chunk's filter mask does not skip.
std::vector<CodecPointer> applied(const std::vector<Filter>& filters, std::uint32_t mask);

}  // namespace headrace::hdf5
