// Reads HDF5 and NetCDF-4 files.
//
// libhdf5 parses the metadata and finds the chunks. Wherever we can, we fetch and decode the chunks
// ourselves, outside the lock that libhdf5 needs. Start with object_ref.h for that lock, driver.h
// for how libhdf5 reads our files, and locators.h for how a dataset becomes chunks.
#pragma once

#include "format/member.h"
#include "store/pinned_file.h"

namespace headrace {

// Whether the file is HDF5, which may start after a user block.
bool is_hdf5(const PinnedFile& file, Call& call);

// Reads the dataset or group at `path`; the empty path is the root. Returns nothing if there is
// none.
std::optional<Member> read_hdf5(const PinnedFile& file, std::string_view path, Call& call);
// The same for many paths, without reopening the file for each. It skips members that cannot be
// read.
void read_hdf5_members(const PinnedFile& file, std::span<const std::string> paths,
                       MemberVisitor visit, Call& call);

}  // namespace headrace
