// CF's units of time, such as "hours since 1900-01-01", in any of its calendars.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "meaning/meaning.h"

namespace headrace {

struct TimeUnits {
  // Returns nothing unless the packing counts a unit of fixed length from a valid date.
  static std::optional<TimeUnits> parse(const Packing& packing);

  // The scale and the offset that turn times in these units into times in `other`.
  std::array<double, 2> rebase(const TimeUnits& other) const;
  // The same, if both are integers.
  std::optional<std::array<std::int64_t, 2>> integer_rebase(const TimeUnits& other) const;
  friend bool operator==(const TimeUnits&, const TimeUnits&) = default;

  std::int64_t unit = 0;  // In nanoseconds.
  // The origin, in UTC: the number of its day in the calendar, and the time within that.
  std::int64_t day = 0;
  std::int64_t nanosecond = 0;
};

// Returns the units with the origin of `first` and the longest unit, up to its own, in which the
// whole numbers of `all` are whole numbers too. Returns nothing if 64 bits are too few.
std::optional<std::string> common_time_units(const Packing& first, std::span<const TimeUnits> all);

// Whether the two have the same units, however they are spelled.
bool has_same_units(const Packing& first, const Packing& second);
// Whether they give dates the same names.
bool has_same_calendar(const Packing& first, const Packing& second);
// The calendar's main name, such as "noleap" for "365_day".
std::string calendar_name(const Packing& packing);

}  // namespace headrace
