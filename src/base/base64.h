// Base64 as in RFC 4648, with the standard alphabet and with padding. The system's library does
// the work: see os/posix/base64.cc and os/windows/base64.cc.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace {

std::string to_base64(std::string_view bytes);

// No value unless `text` is exactly what to_base64() makes of some bytes. So white space and
// missing padding are refused, whatever the system's decoder tolerates.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace headrace
