// The parts of the JSON metadata that Zarr v2, Zarr v3 and N5 have in common.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

Shape parse_extents(const Json& value, std::string_view what);
// As parse_extents(), but an empty axis may have chunks of extent zero, which become one, and
// a scalar may have chunks of [1].
Shape parse_chunk_extents(const Json& value, const Shape& shape, std::string_view what);
char parse_separator(const Json& value);
// Empty unless `value` is a list of `rank` strings or nulls.
std::optional<DimensionNames> parse_names(const Json& value, int rank);
Json names_to_json(const DimensionNames& names);
// Converts a JSON object to the form of Metadata::attributes. Null gives "{}".
std::string attributes_text(const Json* value);
// Removes members of an object, then sets those of `set`, in linear time.
void change_members(Json& object, const Json& set, const std::vector<std::string>& remove);

void check_codec_count(std::size_t count);
// Throws unless values of variable length have a serialiser, such as vlen-utf8, as their first
// codec, and there is no other serialiser.
void check_serialiser(const DataType& type, const std::vector<CodecPointer>& codecs);

}  // namespace headrace
