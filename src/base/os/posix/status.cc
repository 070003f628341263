#include "base/os/posix/status.h"

#include <unistd.h>

#include <cerrno>

#include "base/fail.h"
#include "base/os/posix/api.h"

namespace headrace::os {

FileStatus to_status(const struct stat& raw) {
#ifdef __APPLE__
  const timespec modified = raw.st_mtimespec;
#else
  const timespec modified = raw.st_mtim;
#endif
  FileStatus status;
  if (S_ISREG(raw.st_mode)) status.type = FileType::regular;
  if (S_ISDIR(raw.st_mode)) status.type = FileType::folder;
  status.size = static_cast<std::uint64_t>(raw.st_size);
  status.modified_ns = static_cast<std::int64_t>(
      static_cast<std::uint64_t>(modified.tv_sec) * 1'000'000'000 + modified.tv_nsec);
  status.device = raw.st_dev;
  status.number = raw.st_ino;
  return status;
}

void refuse_broken_link(std::string path) {
  struct stat raw{};
  while (!path.empty() && ::lstat(path.c_str(), &raw) != 0) path = parent(path);
  if (S_ISLNK(raw.st_mode) && ::access(path.c_str(), F_OK) != 0) {
    fail(ErrorKind::damaged, "{}: is a link to something that is not there", path);
  }
}

std::optional<FileStatus> status(const std::string& path) {
  struct stat raw{};
  if (retry_on_stale_handle([&] { return ::stat(path.c_str(), &raw); }) == 0) return to_status(raw);
  if (!means_absent(errno)) fail_with(errno, path, "inspect");
  return std::nullopt;
}

}  // namespace headrace::os
