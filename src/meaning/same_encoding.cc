#include "meaning/same_encoding.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/units.h"
#include "format/fill_value.h"

namespace headrace {
namespace {

// CF's units, such as "K" or "hours since 1900-01-01 00:00:00.0", without their spelling.
struct ParsedUnits {
  explicit ParsedUnits(std::string_view text) {
    const std::size_t since = text.find(" since ");
    unit = unit_name(trim(text.substr(0, since)));
    if (since == text.npos) return;
    const char* const end = text.data() + text.size();
    for (const char* at = text.data() + since; at != end;) {
      // A minus is a sign, and no separator, at the start of the year and of the time zone.
      const bool is_sign = *at == '-' && (at[-1] == ' ' || origin.size() > 3);
      double number = 0;
      const char* const next = is_sign || (*at >= '0' && *at <= '9')
                                   ? std::from_chars(at, end, number, std::chars_format::fixed).ptr
                                   : at;
      if (next != at) origin.push_back(number);
      at = std::max(next, at + 1);
    }
    while (!origin.empty() && origin.back() == 0) origin.pop_back();
  }
  friend bool operator==(const ParsedUnits&, const ParsedUnits&) = default;

  std::string unit;
  std::vector<double> origin;  // The year, the month and so on, without zeros at the end.
};

std::string canonical_calendar(const Packing& packing) {
  constexpr double kFirstGregorianYear = 1583;
  const std::string name = lowercase(packing.calendar);
  const std::vector<double> origin = ParsedUnits(packing.units).origin;
  const bool is_modern = origin.empty() || origin.front() >= kFirstGregorianYear;
  if (name.empty() || name == "gregorian" || (name == "proleptic_gregorian" && is_modern)) {
    return "standard";
  }
  if (name == "365_day") return "noleap";
  return name == "366_day" ? "all_leap" : name;
}

}  // namespace

void require_same_encoding(const Meaning& source, const Meaning& target, const DataType& type,
                           const std::string& source_name, const std::string& target_name) {
  const auto require = [&](bool same, std::string_view what, const auto& own, const auto& other) {
    if (same) return;
    fail(ErrorKind::invalid_argument,
         "{}: has the {} {}, but {} has {}, so its stored values would mean something else there. "
         "Decode them first: open the source with xarray, and give that variable to hr.copy.",
         source_name, what, own, target_name, other);
  };
  const Packing& from = source.packing;
  const Packing& to = target.packing;
  if (from != Packing()) {
    require(from.scale == to.scale, "scale_factor", from.scale, to.scale);
    require(from.offset == to.offset, "add_offset", from.offset, to.offset);
    require(from.is_unsigned == to.is_unsigned, "_Unsigned", from.is_unsigned, to.is_unsigned);
  }
  if (!from.units.empty() && !to.units.empty()) {
    require(ParsedUnits(from.units) == ParsedUnits(to.units), "units", "'" + from.units + "'",
            "'" + to.units + "'");
    require(canonical_calendar(from) == canonical_calendar(to), "calendar",
            canonical_calendar(from), canonical_calendar(to));
  }
  const auto text_of = [&](const Fill& fill) {
    return dump_json(fill_to_json(fill, type, Format::zarr2));
  };
  for (const Fill& marker : source.missing) {
    // NaN is missing whatever the target says.
    require(text_of(marker) == "\"NaN\"" || std::ranges::count(target.missing, marker) > 0,
            "_FillValue", text_of(marker),
            target.missing.empty() ? "none" : text_of(target.missing.front()));
  }
}

}  // namespace headrace
