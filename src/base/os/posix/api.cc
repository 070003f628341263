#include "base/os/posix/api.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>

#include "base/fail.h"

namespace headrace::os {

[[noreturn]] void fail_with(int code, const std::string& path, std::string_view action) {
  ErrorKind kind = ErrorKind::io;
  std::string_view advice;
  switch (code) {
    case EACCES:
    case EPERM:
    case EROFS:
      kind = ErrorKind::permission;
      break;
    case ENOSPC:
    case EDQUOT:
      advice = ". Free some space, then run this again.";
      break;
    case EFBIG:
      advice = ". Raise the limit (ulimit -f), or use smaller shards.";
      break;
    case EMFILE:
      advice = ". Raise the limit (ulimit -n), then run this again.";
      break;
    default:
      break;
  }
  // On NFS, another machine has replaced or removed a file that is open here.
  if (code == ESTALE && (action == "read" || action == "inspect")) kind = ErrorKind::changed;
  const std::string cause = std::generic_category().message(code);
  throw Error(kind, fmt::format("{}: cannot {}: {}{}", path, action, cause, advice), code);
}

int open_path(const std::string& path, int flags) {
  return retry_on_stale_handle([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

std::string read_system_file(const std::string& path) {
  const int fd = open_path(path, O_RDONLY);
  if (fd < 0) return {};
  std::array<char, 4096> text{};
  const auto size = retry_on_signal([&] { return ::read(fd, text.data(), text.size()); });
  ::close(fd);
  return size > 0 ? std::string(text.data(), static_cast<std::size_t>(size)) : std::string();
}

std::uint64_t number_after(const std::string& text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return 0;
  return static_cast<std::uint64_t>(
      std::max(0LL, std::strtoll(text.c_str() + at + label.size(), nullptr, 10)));
}

}  // namespace headrace::os
