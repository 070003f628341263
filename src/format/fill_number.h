// Converts numeric and time fill values to and from JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "codec/numbers.h"
#include "format/metadata.h"

namespace headrace {

// The parsers return the value's bit pattern in the low bytes of the result, or nothing if the type
// cannot hold the value. A number in quotes is accepted too.
std::optional<std::uint64_t> parse_real(const Json& value, const NumberType& type);
std::optional<std::uint64_t> parse_integer_bits(const Json& value, const DataType& type);
// Accepts a count of the type's unit, "NaT", or a date as NumPy prints it.
std::optional<std::uint64_t> parse_time(const Json& value, const DataType& type);

Json real_to_json(Bytes value, const NumberType& type, Format format);
Json integer_to_json(Bytes value, const DataType& type);

}  // namespace headrace
