// What `ome2024-ngff-challenge resave` does, built on copy().
#pragma once

#include <optional>
#include <string>

#include "headrace/copy.h"

namespace headrace {

// What ro-crate-metadata.json says about a dataset. An empty field is left out.
struct RoCrate {
  std::string license = {};  // A URL.
  std::string name = {};
  std::string description = {};
  std::string organism = {};  // Such as "NCBI:txid9606".
  std::string modality = {};  // Such as "obo:FBbi_00000251".
};

struct ResaveOptions {
  // For every level of every image and label image. Rule::keep gives the source's chunks, and one
  // shard for a whole array unless that is very large.
  Blocking chunks = {};
  Blocking shards = {};
  // A file from write_resave_details(). It overrides `chunks` and `shards` for the arrays it names.
  std::optional<Location> details = {};
  // As in Layout, for all arrays. If empty, pyramid levels get the codec that the OME tool uses,
  // and other arrays keep theirs.
  std::string codec = {};
  std::optional<RoCrate> crate = {};
  std::optional<std::string> notes = {};  // Kept in each image's `_creator`.
  // Writes the groups, and in place of each array a convert.sh that calls zarrs_reencode.
  bool scripts = false;
  // As in CopyOptions.
  bool overwrite = false;
  bool verify = false;
};

// Converts an OME-Zarr image, plate or bioformats2raw series to OME-Zarr 0.5 in shards of
// blosc-zstd chunks, with the guarantees of copy().
Stats resave(const Location& source, const Location& destination, const ResaveOptions& options = {},
             const RunOptions& run = {});

// Makes every check that resave() makes before it starts, and writes nothing.
Plan plan_resave(const Location& source, const Location& destination,
                 const ResaveOptions& options = {}, const RunOptions& run = {});

// Converts nothing. Writes a JSON file, for editing, with the shape of each level and the chunks
// and shards that resave() would give it.
Stats write_resave_details(const Location& source, const Location& file,
                           const ResaveOptions& options = {}, const RunOptions& run = {});

}  // namespace headrace
