// The global heap, which holds variable-length strings. A dataset holds only their heap IDs. We
// read the heap ourselves, so that strings work with filters that libhdf5 lacks, and need neither
// its mutex nor memory that we do not count.
#pragma once

#include "codec/codec.h"
#include "format/hdf5/library.h"
#include "store/pinned_file.h"

namespace headrace::hdf5 {

// Decodes a chunk of heap IDs to values of `type`, which is strings or bytes.
CodecPointer heap_strings_codec(PinnedFile file, const Addressing& addressing, DataType type);

// Throws ErrorKind::damaged if `type` is strings and this is not UTF-8.
void check_string(std::string_view value, const DataType& type);

}  // namespace headrace::hdf5
