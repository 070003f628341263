// Renaming and removing files and folders.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/os/os.h"
#include "base/os/posix/api.h"

namespace headrace::os {

Renamed rename(const std::string& from, const std::string& to, bool replace) {
  int result = 0;
  if (replace) {
    result = retry_on_stale_handle([&] { return ::rename(from.c_str(), to.c_str()); });
  } else {
    result = -1;
    errno = ENOSYS;
#ifdef RENAME_NOREPLACE
    result = ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
#endif
    if (result != 0 && (errno == EINVAL || errno == ENOSYS || errno == ENOTSUP)) {
      result = ::link(from.c_str(), to.c_str());
      if (result == 0) {
        ::unlink(from.c_str());
      } else if (errno == EPERM || errno == ENOTSUP || errno == ENOSYS) {
        return Renamed::unsupported;  // exFAT and many FUSE mounts have no hard links.
      }
    }
  }
  if (result == 0) return Renamed::done;
  const int code = errno;
  if (code == EEXIST && !replace) return Renamed::target_exists;
  if (code == ENOENT && ::access(from.c_str(), F_OK) == 0) return Renamed::no_folder;
  fail_with(code, to, "write");
}

void remove_file(const std::string& path) {
  const auto unlink = [&] { return ::unlink(path.c_str()); };
  if (retry_on_stale_handle(unlink) != 0 && !means_absent(errno)) fail_with(errno, path, "remove");
}

void remove_folder(const std::string& path) {
  if (::rmdir(path.c_str()) != 0 && !means_absent(errno) && errno != ENOTEMPTY && errno != EEXIST) {
    fail_with(errno, path, "remove");
  }
}

}  // namespace headrace::os
