#pragma once

#include "format/contiguous.h"

namespace headrace::netcdf {

// As lay_out_contiguous(), for a variable that has a part in each of the file's records. Short
// records are read many at a time, with the other variables' parts in between.
void lay_out_records(const PinnedFile& file, const Shape& shape, std::uint64_t offset,
                     std::uint64_t record_size, Metadata& metadata);

}  // namespace headrace::netcdf
