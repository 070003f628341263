// The resolver library is part of the C library, so unlike OpenSSL it is there in a build without
// the network.
#include <resolv.h>

#include "base/base64.h"
#include "base/fail.h"

namespace headrace {

std::string to_base64(std::string_view bytes) {
  // Four digits for each group of three bytes, and the terminator that the library appends.
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  const int size = b64_ntop(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                            text.data(), text.size());
  HEADRACE_ASSERT(size >= 0);
  text.resize(static_cast<std::size_t>(size));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = b64_pton(std::string(text).c_str(),
                            reinterpret_cast<unsigned char*>(bytes.data()), bytes.size());
  if (size < 0) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(size));
  if (to_base64(bytes) != text) return std::nullopt;
  return bytes;
}

}  // namespace headrace
