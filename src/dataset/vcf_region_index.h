// VCF-Zarr's region_index, by which a reader finds the chunks of variants that a region of the
// genome touches. It holds chunk numbers, so it is wrong for any other chunk length.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/array.h"
#include "runtime/call.h"

namespace headrace {

inline constexpr const char* kRegionIndexName = "region_index";

// Whether a group with these attributes is VCF-Zarr.
bool is_vcf_zarr(std::string_view attributes);

// The arrays of a VCF-Zarr group, by their names within it.
using VcfArrays = std::map<std::string, Array>;

// The chunk length along `variants` in which the index counts, or zero if there are no variants.
// It is that of the call_* arrays, and those of the other arrays may be multiples of it.
std::int64_t variants_chunk_length(const VcfArrays& arrays);

// Whether the group has the arrays that an index is made from.
bool can_index_regions(const VcfArrays& arrays);

// Returns nothing if the group's index suits chunks of this length, and otherwise a new one in
// memory. The group must have an index, and can_index_regions() must hold. It reads the contig,
// position and length of every variant, a part at a time.
std::optional<Array> updated_region_index(const VcfArrays& arrays, std::int64_t chunk_length,
                                          Call& call);

// Whether the group has an index that would mislead a reader of its own chunks.
bool has_stale_region_index(const VcfArrays& arrays, Call& call);

}  // namespace headrace
