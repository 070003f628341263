#include "meaning/cf_time.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/strings.h"
#include "base/units.h"

namespace headrace {
namespace {

constexpr std::string_view kSince = " since ";
constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::int64_t kMinute = 60 * kSecond;
constexpr std::int64_t kHour = 60 * kMinute;
constexpr std::int64_t kDay = 24 * kHour;
// The Julian day number of 1582-10-15, on which the standard calendar becomes Gregorian.
constexpr std::int64_t kFirstGregorianDay = 2'299'161;

constexpr auto kTimeUnits = std::to_array<std::pair<std::string_view, std::int64_t>>({
    {"days", kDay},
    {"hours", kHour},
    {"minutes", kMinute},
    {"seconds", kSecond},
    {"milliseconds", 1'000'000},
    {"microseconds", 1000},
    {"nanoseconds", 1},
});

// Takes the parts of a date such as "1992-10-8 15:15:42.5 -6:00" from the front of its text.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(trim(text)) {}

  bool ended() const { return rest_.empty(); }
  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }
  std::string_view digits() {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // A number beyond `max` makes the date invalid.
  std::int64_t number(std::int64_t max, std::int64_t absent) {
    const std::int64_t value = parse_integer(digits()).value_or(absent);
    is_valid &= value <= max;
    return value <= max ? value : absent;
  }
  void skip_spaces() { rest_ = trim(rest_); }

  bool is_valid = true;

 private:
  std::string_view rest_;
};

std::int64_t time_of_day(DateScanner& text) {
  std::int64_t time = text.number(24, 0) * kHour;
  if (text.take(":")) time += text.number(59, 0) * kMinute;
  if (text.take(":")) time += text.number(60, 0) * kSecond;
  if (text.take(".")) time += parse_integer(fmt::format("{:0<9.9}", text.digits())).value_or(0);
  text.skip_spaces();
  if (text.take("Z") || text.take("UTC") || text.take("GMT")) text.skip_spaces();
  const bool is_west = text.take("-");
  text.take("+");
  // The zone is like "6", "06:30" or "0630".
  const std::int64_t hours = text.number(2400, 0);
  const std::int64_t zone =
      hours >= 100 ? hours / 100 * kHour + hours % 100 * kMinute
                   : hours * kHour + (text.take(":") ? text.number(59, 0) : 0) * kMinute;
  return is_west ? time + zone : time - zone;
}

// In the calendars of the real world, this is the Julian day number.
std::optional<std::int64_t> day_number(std::int64_t year, std::int64_t month, std::int64_t day,
                                       const std::string& calendar) {
  if (calendar == "360_day") return 360 * year + 30 * month + day;
  // Years are counted from March, so that a leap day comes last.
  const std::int64_t years = year + 4800 - (month < 3 ? 1 : 0);
  const std::int64_t days = day + (153 * ((month + 9) % 12) + 2) / 5 + 365 * years;
  if (calendar == "noleap") return days;
  if (calendar == "all_leap") return days + years;
  const std::int64_t julian = days + years / 4 - 32083;
  const std::int64_t gregorian = days + years / 4 - years / 100 + years / 400 - 32045;
  if (calendar == "standard") return gregorian < kFirstGregorianDay ? julian : gregorian;
  if (calendar == "julian") return julian;
  return calendar == "proleptic_gregorian" ? std::optional(gregorian) : std::nullopt;
}

// A TimeUnits whose unit is zero if that has no fixed length, as a month has not.
std::optional<TimeUnits> parse_since(const Packing& packing) {
  const std::size_t since = packing.units.find(kSince);
  if (since == std::string::npos) return std::nullopt;
  DateScanner text(std::string_view(packing.units).substr(since + kSince.size()));
  const std::int64_t year = text.number(999'999, -1);
  const std::int64_t month = text.take("-") ? text.number(12, 0) : 1;
  const std::int64_t day = text.take("-") ? text.number(31, 0) : 1;
  if (!text.take("T")) text.skip_spaces();
  // A zone may move the time into the day before.
  const std::int64_t time = time_of_day(text) + 5 * kDay;
  if (!text.is_valid || !text.ended() || year < 0 || month == 0 || day == 0) return std::nullopt;
  const auto number = day_number(year, month, day, calendar_name(packing));
  if (!number) return std::nullopt;
  TimeUnits units = {.day = *number + time / kDay - 5, .nanosecond = time % kDay};
  const std::string name = unit_name(trim(packing.units.substr(0, since)));
  for (const auto& [known, size] : kTimeUnits) {
    if (name == unit_name(known)) units.unit = size;
  }
  return units;
}

}  // namespace

std::optional<TimeUnits> TimeUnits::parse(const Packing& packing) {
  const std::optional<TimeUnits> units = parse_since(packing);
  return units && units->unit > 0 ? units : std::nullopt;
}

std::array<double, 2> TimeUnits::rebase(const TimeUnits& other) const {
  const auto in_units = [&](std::int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / static_cast<double>(other.unit);
  };
  return {in_units(unit), static_cast<double>(day - other.day) * in_units(kDay) +
                              in_units(nanosecond - other.nanosecond)};
}

std::optional<std::array<std::int64_t, 2>> TimeUnits::integer_rebase(const TimeUnits& other) const {
  // This leaves room for the days and the time of day to have opposite signs.
  constexpr double kMaxOffset = 9e18;
  const std::int64_t time = nanosecond - other.nanosecond;
  if (unit % other.unit != 0 || time % other.unit != 0 || std::abs(rebase(other)[1]) > kMaxOffset)
    return std::nullopt;
  return std::array{unit / other.unit, (day - other.day) * (kDay / other.unit) + time / other.unit};
}

std::optional<std::string> common_time_units(const Packing& first, std::span<const TimeUnits> all) {
  TimeUnits common = all.front();
  for (const auto& [name, size] : kTimeUnits) {
    common.unit = size;
    const auto fits = [&](const TimeUnits& own) { return own.integer_rebase(common).has_value(); };
    if (!std::ranges::all_of(all, fits)) continue;
    return common == all.front() ? first.units
                                 : std::string(name) + first.units.substr(first.units.find(kSince));
  }
  return std::nullopt;
}

bool has_same_units(const Packing& first, const Packing& second) {
  const auto unit_of = [](const Packing& packing) {
    return unit_name(trim(packing.units.substr(0, packing.units.find(kSince))));
  };
  const auto origin_of = [](const Packing& packing) {
    return trim(std::string_view(packing.units)
                    .substr(std::min(packing.units.find(kSince), packing.units.size())));
  };
  const std::optional<TimeUnits> own = parse_since(first);
  return unit_of(first) == unit_of(second) &&
         (origin_of(first) == origin_of(second) || (own && own == parse_since(second)));
}

bool has_same_calendar(const Packing& first, const Packing& second) {
  // These two agree from 1582 on, and writers choose either.
  const auto is_gregorian = [](const Packing& packing) {
    const std::optional<TimeUnits> units = parse_since(packing);
    const std::string name = calendar_name(packing);
    return name == "standard" ||
           (name == "proleptic_gregorian" && (!units || units->day >= kFirstGregorianDay));
  };
  return calendar_name(first) == calendar_name(second) ||
         (is_gregorian(first) && is_gregorian(second));
}

std::string calendar_name(const Packing& packing) {
  const std::string name = lowercase(trim(packing.calendar));
  if (name.empty() || name == "gregorian") return "standard";
  if (name == "365_day") return "noleap";
  return name == "366_day" ? "all_leap" : name;
}

}  // namespace headrace
