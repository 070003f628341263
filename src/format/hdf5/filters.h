// Maps a dataset's filter pipeline to our codecs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "codec/codec.h"
#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// As registered with The HDF Group.
inline constexpr H5Z_filter_t kBzip2 = 307;
inline constexpr H5Z_filter_t kLzf = 32000;
inline constexpr H5Z_filter_t kBlosc = 32001;
inline constexpr H5Z_filter_t kLz4 = 32004;
inline constexpr H5Z_filter_t kBitshuffle = 32008;
inline constexpr H5Z_filter_t kZstd = 32015;

struct Filter {
  H5Z_filter_t number = 0;
  std::string name;
  CodecPointer codec = {};              // Null if we have no codec for this filter.
  std::vector<unsigned> settings = {};  // The first of its "client data" values.
};

// Returns the filters in encoding order. `values` describes what the dataset stores.
std::vector<Filter> read_filters(hid_t creation, const ItemType& values);

// Returns our codec for a filter with this "client data", or null if we have none.
CodecPointer filter_codec(H5Z_filter_t number, std::span<const unsigned> settings,
                          const ItemType& values);

// Throws ErrorKind::unsupported, for a filter that neither we nor libhdf5 can decode.
[[noreturn]] void fail_missing_filter(const Filter& filter);

// Returns the codecs of the filters that a chunk's filter mask does not skip.
std::vector<CodecPointer> applied(const std::vector<Filter>& filters, std::uint32_t mask);

}  // namespace headrace::hdf5
