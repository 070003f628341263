// Fill values that are numbers or times. The bits of each are those that it has in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

// These are empty if the type cannot hold the value. Quotes around a number make no difference.
std::optional<std::uint64_t> parse_real(const Json& value, std::size_t size);
std::optional<std::uint64_t> parse_whole(const Json& value, const DataType& type);
// A count of the type's unit, "NaT", or a date as NumPy prints it.
std::optional<std::uint64_t> parse_time(const Json& value, const DataType& type);

Json real_to_json(Bytes value, Format format);
Json whole_to_json(Bytes value, const DataType& type);

}  // namespace headrace
