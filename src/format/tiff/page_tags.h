// What TIFF's own tags say about a page's values: their colours and their resolution.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

inline constexpr std::uint64_t kCentimetre = 3;  // A value of the ResolutionUnit tag.

// `directory` is that of the series' first page.
Annotation read_page_tags(File& file, const Directory& directory, const Series& series);

// The pixels per unit along the axis 'X' or 'Y'.
std::optional<double> resolution(File& file, const Directory& directory, char axis);

// `table` has all red values of a lookup table, then all green and all blue ones, from 0 to 255.
// If it is a linear ramp from black, which only tints the values, returns the colour at its end.
std::optional<std::string> ramp_color(std::span<const std::uint64_t> table);

}  // namespace headrace::tiff
