// What a copy does differently if its destination is a zip archive. A ".zip" holds any array or
// group. An ".ozx" follows RFC 9 of OME-Zarr, and holds an OME-Zarr hierarchy in Zarr v3.
// node/archive_sink.h does the writing.
#pragma once

#include <memory>

#include "copy/spec/copy_spec.h"
#include "headrace/copy.h"
#include "node/sink.h"

namespace headrace::copying {

// Whether a copy with these options makes an archive.
bool makes_archive(const Location& destination, const CopyOptions& options);

// Fills in the format, which is Zarr v3 by default. For an ".ozx", an array becomes an image, and a
// source without shards gets automatic ones. Throws for options that the archive cannot hold.
CopyOptions with_archive_defaults(const CopySource& source, const Location& destination,
                                  CopyOptions options);

// `staging` is the destination's archive_staging(). Throws if the archive cannot hold the spec.
std::unique_ptr<Sink> make_archive_sink(const CopySpec& spec, const Location& destination,
                                        Store& staging, Call& call);

}  // namespace headrace::copying
