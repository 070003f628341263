#include "format/metadata.h"

#include <array>

namespace headrace {

std::string format_name(Format format) {
  constexpr std::array kNames = {"zarr2", "zarr3", "n5", "npy", "hdf5", "netcdf", "tiff"};
  return kNames.at(static_cast<std::size_t>(format));
}

Fill::Fill(Bytes stated, const DataType& type) : value_(type.size) {
  if (!type.variable()) {
    HEADRACE_ASSERT(stated.empty() || stated.size() == type.size);
    std::ranges::copy(stated, value_.begin());
    return;
  }
  characters_ = std::make_shared<std::vector<std::byte>>(stated.begin(), stated.end());
  store(value_.data(), as_text(*characters_));
}

}  // namespace headrace
