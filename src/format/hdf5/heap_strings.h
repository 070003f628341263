// Variable-length strings lie in collections, the file's global heap, and a dataset holds their
// places. We read the collections ourselves, so that strings can have the filters that the library
// lacks, and need neither its lock nor memory that we do not count.
#pragma once

#include "codec/codec.h"
#include "format/hdf5/library.h"
#include "store/pinned_file.h"

namespace headrace::hdf5 {

// From places to values of `type`, which is strings or bytes.
CodecPointer heap_strings_codec(PinnedFile file, const Addressing& addressing, DataType type);

// Throws ErrorKind::damaged if `type` is strings and this is not UTF-8.
void check_string(std::string_view value, const DataType& type);

}  // namespace headrace::hdf5
