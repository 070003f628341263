// Parsing and formatting sizes and shapes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/view.h"

namespace headrace {

// Reads "512MiB", "2GB" (decimal), "1.5g" (binary) or plain bytes.
std::uint64_t parse_size(std::string_view text);
// Such as "96 MiB" or "2.25 GiB".
std::string format_size(std::uint64_t bytes);

// Reads whole numbers such as "64,64,64", "64x64x64", "64 64 64" or "(64, 64, 64)".
Shape parse_shape(std::string_view text);
// Such as "(64, 64, 64)".
std::string format_shape(const Shape& shape);

// `text` with control characters and invalid UTF-8 escaped, so that it is safe on a terminal.
std::string printable(std::string_view text);

// Such as "0.1.0".
std::string_view version();

}  // namespace headrace
