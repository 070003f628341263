#pragma once

#include <lzma.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/json.h"

namespace headrace {

// liblzma's own chain of filters, the last of which compresses.
class LzmaFilters {
 public:
  // Just LZMA1 or LZMA2.
  LzmaFilters(lzma_vli id, std::uint32_t preset);
  // From a list of filters as Python's lzma module takes it.
  explicit LzmaFilters(const Json& list);

  // These filters with a dictionary of at most `size` bytes, since a larger one would only waste
  // memory.
  LzmaFilters fitted_to(std::size_t size) const;
  std::size_t dictionary_size() const { return options_[count_ - 1].lzma.dict_size; }
  // The filters in the form that the library takes. The result points into this object.
  std::array<lzma_filter, LZMA_FILTERS_MAX + 1> list() const;

 private:
  union Options {
    lzma_options_lzma lzma;
    lzma_options_delta delta;
    lzma_options_bcj branch;
  };

  std::size_t count_ = 0;
  std::array<lzma_vli, LZMA_FILTERS_MAX> ids_{};
  std::array<Options, LZMA_FILTERS_MAX> options_{};
};

// A level from 0 to 9, perhaps with LZMA_PRESET_EXTREME.
std::uint32_t read_lzma_preset(const Json& configuration);

}  // namespace headrace
