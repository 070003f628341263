#include "store/net/wall_time.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"

namespace headrace::net {

namespace chrono = std::chrono;

WallTime wall_time() { return chrono::floor<chrono::milliseconds>(chrono::system_clock::now()); }

std::string format_basic_time(WallTime time) {
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

std::optional<WallTime> parse_iso_time(std::string_view text) {
  if (text.size() < 19 || text[4] != '-' || text[13] != ':') return std::nullopt;
  bool valid = true;
  const auto field = [&](std::size_t at, std::size_t size) {
    const auto number = parse_integer(text.substr(at, size));
    valid = valid && number && *number >= 0;
    return static_cast<int>(number.value_or(0));
  };
  const chrono::year_month_day date = chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  if (!date.ok()) return std::nullopt;
  WallTime time = chrono::sys_days(date) + chrono::hours(field(11, 2)) +
                  chrono::minutes(field(14, 2)) + chrono::seconds(field(17, 2));

  text.remove_prefix(std::min(text.find_first_not_of(".0123456789", 19), text.size()));
  if ((text.starts_with('+') || text.starts_with('-')) && text.size() >= 5) {
    const auto offset = chrono::hours(field(1, 2)) + chrono::minutes(field(text.size() - 2, 2));
    time -= text.starts_with('+') ? offset : -offset;
  } else if (!text.empty() && text != "Z" && text != "UTC") {
    return std::nullopt;
  }
  return valid ? std::optional(time) : std::nullopt;
}

std::optional<WallTime> parse_http_time(std::string_view text) {
  const auto seconds = curl_getdate(std::string(text).c_str(), nullptr);
  if (seconds < 0) return std::nullopt;
  return WallTime(chrono::seconds(seconds));
}

}  // namespace headrace::net
