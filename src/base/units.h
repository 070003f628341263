// Units of length and time. They are named as in OME-Zarr, which follows UDUNITS.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace {

struct Unit {
  enum class Quantity { length, time };

  std::string_view name;    // Such as "micrometer".
  std::string_view symbol;  // Such as "um".
  Quantity quantity;
  double size;  // In metres or seconds.
};

// Finds a unit by any usual spelling, such as "Microns" or "um". Returns null for an unknown one.
const Unit* find_unit(std::string_view text);
// The name of a known unit, and nothing for "pixel" and the like. Other text stays as it is.
std::string unit_name(std::string_view text);
// How many of `to` make one `from`. Empty if they cannot be compared.
std::optional<double> unit_ratio(std::string_view from, std::string_view to);

}  // namespace headrace
