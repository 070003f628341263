#include "base/os/windows/api.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/fail.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace headrace::os {
namespace {

// A scanner or an indexer releases a file within seconds, while a viewer may keep it indefinitely.
// The timeout waits for the first and reports the second. The cap on the pause bounds the delay
// once the file is free.
constexpr DWORD kRetryTimeoutMs = 10'000;
constexpr DWORD kMaxRetryPauseMs = 200;
// MinGW has no name for this error code.
constexpr DWORD kDiskQuotaExceeded = 1295;

constexpr char32_t kHighSurrogate = 0xd800;
constexpr char32_t kLowSurrogate = 0xdc00;
constexpr char32_t kFirstPair = 0x10000;

int errno_for(DWORD code) {
  switch (code) {
    case ERROR_ACCESS_DENIED:
    case ERROR_NETWORK_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD:
    case ERROR_LOGON_FAILURE:
      return EACCES;
    case ERROR_WRITE_PROTECT:
      return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case kDiskQuotaExceeded:
      return ENOSPC;
    case ERROR_FILE_TOO_LARGE:
      return EFBIG;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
      return EBUSY;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return EEXIST;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      return ENOENT;
    case kIsAFolder:
      return EISDIR;
    case ERROR_FILENAME_EXCED_RANGE:
      return ENAMETOOLONG;
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_PARAMETER:
      return EINVAL;
    default:
      return EIO;
  }
}

std::string system_message(DWORD code) {
  std::array<wchar_t, 512> buffer{};
  const DWORD size = ::FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, buffer.data(), static_cast<DWORD>(buffer.size()), nullptr);
  std::string text(trim(to_utf8({buffer.data(), size})));
  if (text.ends_with('.')) text.pop_back();
  return text.empty() ? fmt::format("Windows error {}", code) : text;
}

}  // namespace

std::wstring to_utf16(std::string_view text) {
  std::wstring wide;
  wide.reserve(text.size());
  for (const char32_t code : code_points(text)) {
    if (code >= kFirstPair)
      wide += static_cast<wchar_t>(kHighSurrogate + (code - kFirstPair) / 1024);
    wide += static_cast<wchar_t>(code < kFirstPair ? code : kLowSurrogate + code % 1024);
  }
  // Malformed text could turn into any character, a separator too.
  if (to_utf8(wide) != text) fail(ErrorKind::invalid_argument, "{}: is not UTF-8", text);
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string narrow;
  narrow.reserve(text.size());
  const auto is = [&](std::size_t at, char32_t kind) {
    return at < text.size() && static_cast<char32_t>(text[at]) / 1024 == kind / 1024;
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    char32_t code = text[at];
    if (is(at, kHighSurrogate) && is(at + 1, kLowSurrogate))
      code = kFirstPair + code % 1024 * 1024 + text[++at] % 1024;
    append_utf8(narrow, code);
  }
  return narrow;
}

std::wstring fetch_text(FunctionRef<DWORD(wchar_t* buffer, DWORD capacity)> call) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const auto capacity = static_cast<DWORD>(text.size());
    const DWORD size = call(text.data(), capacity);
    text.resize(size < capacity ? size : size + 1);
    if (size < capacity) return text;
  }
}

bool means_absent(DWORD code) {
  // A share or a disk that cannot be reached is an error, not an absence.
  return code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND || code == ERROR_DIRECTORY ||
         code == ERROR_INVALID_NAME || code == ERROR_DELETE_PENDING;
}

bool means_unsupported(DWORD code) {
  return code == ERROR_INVALID_PARAMETER || code == ERROR_INVALID_FUNCTION ||
         code == ERROR_NOT_SUPPORTED || code == ERROR_CALL_NOT_IMPLEMENTED;
}

void fail_with(DWORD code, const std::string& path, std::string_view action) {
  const int number = errno_for(code);
  std::string_view advice;
  if (number == ENOSPC) advice = ". Free some space, then run this again.";
  if (number == EFBIG) advice = ". Use smaller shards, or a disk that is not FAT32.";
  if (number == EBUSY) advice = ". Close the program that has it open, then run this again.";
  throw Error(number == EACCES || number == EROFS ? ErrorKind::permission : ErrorKind::io,
              fmt::format("{}: cannot {}: {}{}", path, action, system_message(code), advice),
              number);
}

DWORD retry_while_in_use(FunctionRef<DWORD()> attempt) {
  for (DWORD waited = 0, pause = 1;; pause = std::min(2 * pause, kMaxRetryPauseMs)) {
    const DWORD code = attempt();
    if (code != ERROR_SHARING_VIOLATION || waited >= kRetryTimeoutMs) return code;
    ::Sleep(pause);
    waited += pause;
  }
}

Opened open_without_retry(const std::wstring& path, DWORD access, DWORD flags, DWORD disposition) {
  constexpr ULONG kStatusDeletePending = 0xc0000056;
  static auto* const last_status = native_function<ULONG WINAPI()>("RtlGetLastNtStatus");
  const HANDLE handle =
      ::CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    nullptr, disposition, flags, nullptr);
  if (handle != INVALID_HANDLE_VALUE) return {Handle(handle)};
  const DWORD code = ::GetLastError();
  // A file whose deletion is pending is reported as access denied.
  const bool leaving = code == ERROR_ACCESS_DENIED && last_status != nullptr &&
                       last_status() == kStatusDeletePending;
  return {nullptr, leaving ? ERROR_DELETE_PENDING : code};
}

Opened open_native(const std::wstring& path, DWORD access, DWORD flags, DWORD disposition) {
  Opened opened;
  retry_while_in_use([&] {
    opened = open_without_retry(path, access, flags, disposition);
    return opened.error;
  });
  return opened;
}

}  // namespace headrace::os
