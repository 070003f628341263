// Dates as the services write them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::net {

using WallTime = std::chrono::sys_time<std::chrono::milliseconds>;

WallTime wall_time();

// Such as "20150830T123600Z".
std::string format_basic_time(WallTime time);
// Such as "2015-08-30T12:36:00.5Z" or "2015-08-30 14:36:00+02:00". No zone means UTC.
std::optional<WallTime> parse_iso_time(std::string_view text);
// Such as "Sun, 30 Aug 2015 12:36:00 GMT".
std::optional<WallTime> parse_http_time(std::string_view text);

}  // namespace headrace::net
