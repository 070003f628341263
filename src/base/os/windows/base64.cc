#include "base/base64.h"

#include <windows.h>

// After windows.h, whose types it uses.
#include <wincrypt.h>

#include "base/fail.h"

namespace headrace {

// Both calls refuse empty input, which is valid.

std::string to_base64(std::string_view bytes) {
  if (bytes.empty()) return {};
  // Four digits for each group of three bytes, and the terminator that the system appends.
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  auto size = static_cast<DWORD>(text.size());
  const BOOL done = ::CryptBinaryToStringA(
      reinterpret_cast<const BYTE*>(bytes.data()), static_cast<DWORD>(bytes.size()),
      CRYPT_STRING_BASE64 | CRYPT_STRING_NOCRLF, text.data(), &size);
  HEADRACE_ASSERT(done);
  text.resize(size);
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  if (text.empty()) return std::string();
  std::string bytes(text.size(), '\0');
  auto size = static_cast<DWORD>(bytes.size());
  if (!::CryptStringToBinaryA(text.data(), static_cast<DWORD>(text.size()), CRYPT_STRING_BASE64,
                              reinterpret_cast<BYTE*>(bytes.data()), &size, nullptr, nullptr)) {
    return std::nullopt;
  }
  bytes.resize(size);
  if (to_base64(bytes) != text) return std::nullopt;
  return bytes;
}

}  // namespace headrace
