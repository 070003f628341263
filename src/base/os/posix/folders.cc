// Folders, and the file systems that hold them.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <memory>
#include <utility>

#include "base/os/os.h"
#include "base/os/posix/api.h"
#include "base/os/posix/status.h"

namespace headrace::os {
namespace {

DIR* open_folder(const std::string& path) {
  DIR* folder = nullptr;
  retry_on_stale_handle([&] { return (folder = ::opendir(path.c_str())) != nullptr ? 0 : -1; });
  return folder;
}

std::string nearest_existing(std::string path) {
  while (::access(path.c_str(), F_OK) != 0 && !parent(path).empty()) path = parent(path);
  return path;
}

}  // namespace

void list_folder(const std::string& path, bool with_status,
                 FunctionRef<bool(const FolderEntry&)> visit) {
  const auto close_folder = [](DIR* folder) { ::closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(open_folder(path));
  if (!folder) {
    if (means_absent(errno)) return refuse_broken_link(path);
    fail_with(errno, path, "list");
  }
  const int fd = ::dirfd(folder.get());
  while (true) {
    errno = 0;
    const dirent* found = ::readdir(folder.get());
    if (found == nullptr) break;
    FolderEntry entry{.name = found->d_name, .is_link = found->d_type == DT_LNK, .status = {}};
    if (entry.name == "." || entry.name == "..") continue;
    struct stat raw{};
    if (found->d_type == DT_UNKNOWN &&
        ::fstatat(fd, found->d_name, &raw, AT_SYMLINK_NOFOLLOW) == 0) {
      entry.is_link = S_ISLNK(raw.st_mode);
    }
    if (found->d_type == DT_DIR) {
      entry.status.type = FileType::folder;
    } else if (found->d_type == DT_REG && !with_status) {
      entry.status.type = FileType::regular;
    } else if (retry_on_stale_handle([&] { return ::fstatat(fd, found->d_name, &raw, 0); }) == 0) {
      entry.status = to_status(raw);
    } else if (!entry.is_link) {
      if (errno == ENOENT) continue;
      fail_with(errno, path + "/" + found->d_name, "inspect");
    }
    if (!visit(entry)) return;
  }
  if (errno != 0 && errno != ENOENT) fail_with(errno, path, "list");
}

void make_folders(const std::string& path, bool owner_only) {
  const mode_t mode = owner_only ? 0700 : 0777;
  if (::mkdir(path.c_str(), mode) == 0) return;
  if (errno == ENOENT && !parent(path).empty()) {
    make_folders(parent(path));
    if (::mkdir(path.c_str(), mode) == 0) return;
  }
  const int code = errno;
  if (code == EEXIST) {
    const auto found = status(path);
    if (found && found->type == FileType::folder) return;
    // Another process may have removed it again; a link to nothing would still be there.
    if (struct stat raw{}; ::lstat(path.c_str(), &raw) != 0) return make_folders(path, owner_only);
  }
  fail_with(code, path, "create the folder");
}

bool sync_file_system([[maybe_unused]] const std::string& path) {
#ifdef __linux__
  if (file_system(path).networked) return false;
  const int fd = open_path(path, O_RDONLY);
  if (fd < 0) fail_with(errno, path, "sync");
  const int code = ::syncfs(fd) == 0 ? 0 : errno;
  ::close(fd);
  if (code != 0 && code != ENOSYS && code != EPERM) fail_with(code, path, "sync");
  // Before Linux 5.8, syncfs() reports no write errors. The caller must then sync each file, which
  // is quick because the data is already written.
  utsname system{};
  ::uname(&system);
  const std::pair version(number_after(system.release), number_after(system.release, "."));
  return code == 0 && version >= std::pair<std::uint64_t, std::uint64_t>(5, 8);
#else
  return false;
#endif
}

FileSystem file_system(const std::string& path) {
  const std::string existing = nearest_existing(path);
  FileSystem result{.free_bytes = std::numeric_limits<std::uint64_t>::max()};
  if (struct statvfs space{}; ::statvfs(existing.c_str(), &space) == 0 && space.f_blocks > 0) {
    result.free_bytes = static_cast<std::uint64_t>(space.f_bavail) * space.f_frsize;
  }
#ifdef __linux__
  if (struct statfs raw{}; ::statfs(existing.c_str(), &raw) == 0) {
    const auto type = static_cast<std::uint32_t>(raw.f_type);
    constexpr std::array<std::uint32_t, 2> kInMemory = {0x01021994, 0x858458f6};  // tmpfs, ramfs
    // NFS, SMB, CIFS, SMB2, FUSE, Ceph, Lustre, GPFS, BeeGFS, 9P
    constexpr std::array<std::uint32_t, 10> kNetworked = {
        0x6969,     0x517b,     0xff534d42, 0xfe534d42, 0x65735546,
        0x00c36400, 0x0bd00bd0, 0x47504653, 0x19830326, 0x01021997};
    result.in_memory = std::ranges::count(kInMemory, type) > 0;
    result.networked = std::ranges::count(kNetworked, type) > 0;
  }
#endif
  return result;
}

bool can_write_in(const std::string& folder) { return ::access(folder.c_str(), W_OK | X_OK) == 0; }

bool can_list(const std::string& folder) {
  return ::access(folder.c_str(), R_OK) == 0 || errno != EACCES;
}

}  // namespace headrace::os
