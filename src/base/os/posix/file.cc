// os::File, with its advisory lock.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/posix/api.h"
#include "base/os/posix/status.h"

namespace headrace::os {
namespace {

// Unlike flock(), these locks hold across machines on GPFS too. Unlike those of F_SETLK, they
// belong to the open file, so closing another descriptor of it does not end them.
int set_lock(int fd, bool held) {
#ifdef F_OFD_SETLK
  // On SMB a lock keeps readers from its bytes, so it covers one that the file does not have.
  struct flock range{};
  range.l_type = held ? F_WRLCK : F_UNLCK;
  range.l_whence = SEEK_SET;
  range.l_start = 1 << 30;
  range.l_len = 1;
  return ::fcntl(fd, F_OFD_SETLK, &range);
#else
  return ::flock(fd, held ? LOCK_EX | LOCK_NB : LOCK_UN);
#endif
}

// Which descriptors hold a lock. It is an array and not a set, because a forked child could find
// the mutex of a set locked. Its size is twice the limit on open files that prepare_process() asks
// for.
std::array<std::atomic<bool>, 1 << 14> locking_descriptors;

// Runs in a forked child. The child shares its parent's locks, and would keep them after the parent
// was killed. Each descriptor is pointed at /dev/null and not closed, because the inherited File
// objects still own those numbers.
void drop_inherited_locks() {
  for (int fd = 0; fd < std::ssize(locking_descriptors); ++fd) {
    if (!locking_descriptors[fd]) continue;
    locking_descriptors[fd] = false;
    const int nothing = ::open("/dev/null", O_RDONLY);
    if (nothing < 0) continue;
    ::dup2(nothing, fd);
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    ::close(nothing);
  }
}

void record_lock(int fd, bool held) {
  static constinit std::atomic<bool> registered = false;
  if (!registered.exchange(true)) at_fork(nullptr, nullptr, drop_inherited_locks);
  if (fd < std::ssize(locking_descriptors)) locking_descriptors[fd] = held;
}

}  // namespace

std::optional<File> File::open(const std::string& path, Use use) {
  // O_NONBLOCK keeps a FIFO from hanging us.
  int fd = use == Use::update ? open_path(path, O_RDWR | O_NONBLOCK) : -1;
  if (fd < 0) fd = open_path(path, O_RDONLY | O_NONBLOCK);
  if (fd >= 0) return File(fd, path);
  if (!means_absent(errno)) fail_with(errno, path, "open");
  refuse_broken_link(path);
  return std::nullopt;
}

std::optional<File> File::create(const std::string& path) {
  const int fd = open_path(path, O_RDWR | O_CREAT | O_EXCL);
  if (fd >= 0) return File(fd, path);
  if (errno != ENOENT) fail_with(errno, path, "create");
  return std::nullopt;
}

File File::temporary(const std::string& folder) {
  const std::string label = folder + " (scratch)";
#ifdef O_TMPFILE
  if (const int fd = open_path(folder, O_RDWR | O_TMPFILE); fd >= 0) return {fd, label};
#endif
  const std::string path = fmt::format("{}/.headrace-scratch-{:016x}", folder, random_number());
  const int fd = open_path(path, O_RDWR | O_CREAT | O_EXCL);
  if (fd < 0) fail_with(errno, folder, "create a scratch file");
  ::unlink(path.c_str());
  return {fd, label};
}

void File::release() {
  // Closing alone would leave the lock with a forked child's copy of the descriptor.
  unlock();
  if (handle_ >= 0) ::close(static_cast<int>(std::exchange(handle_, kNoHandle)));
}

void File::close() {
  unlock();
  const int fd = static_cast<int>(std::exchange(handle_, kNoHandle));
  if (::close(fd) != 0 && errno != EINTR) fail_with(errno, path_, "write");
}

FileStatus File::status() const {
  struct stat raw{};
  if (::fstat(static_cast<int>(handle_), &raw) != 0) fail_with(errno, path_, "inspect");
  return to_status(raw);
}

std::size_t File::read(std::uint64_t offset, MutableBytes out) const {
  std::size_t done = 0;
  while (done < out.size()) {
    const auto count = retry_on_signal([&] {
      return ::pread(static_cast<int>(handle_), out.data() + done,
                     std::min(out.size() - done, kGiB), static_cast<off_t>(offset + done));
    });
    if (count < 0) fail_with(errno, path_, "read");
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

// This is a real read that copies nothing. POSIX_FADV_WILLNEED is cut off at the device's largest
// request, and costs more CPU time.
void File::read_ahead([[maybe_unused]] ByteRange range) const {
#ifdef __linux__
  const File nowhere(open_path("/dev/null", O_WRONLY), "");
  auto offset = static_cast<off_t>(range.offset);
  ::sendfile(static_cast<int>(nowhere.handle_), static_cast<int>(handle_), &offset, range.size);
#endif
}

void File::write(std::uint64_t offset, Bytes data) const {
  for (std::size_t done = 0; done < data.size();) {
    const auto count = retry_on_signal([&] {
      return ::pwrite(static_cast<int>(handle_), data.data() + done,
                      std::min(data.size() - done, kGiB), static_cast<off_t>(offset + done));
    });
    // Use::update has fallen back to reading.
    if (count < 0 && errno == EBADF) fail_with(EACCES, path_, "write");
    if (count <= 0) fail_with(count < 0 ? errno : ENOSPC, path_, "write");
    done += static_cast<std::size_t>(count);
  }
}

bool File::write_direct([[maybe_unused]] std::uint64_t offset, [[maybe_unused]] Bytes data) const {
#ifdef O_DIRECT
  const int fd = open_path(path_, O_WRONLY | O_DIRECT);
  if (fd < 0) return false;
  try {
    File(fd, path_).write(offset, data);
    return true;
  } catch (const Error& error) {
    if (error.system_code() != EINVAL) throw;
  }
#endif
  return false;
}

void File::resize(std::uint64_t size) const {
  const auto truncate = [&] {
    return ::ftruncate(static_cast<int>(handle_), static_cast<off_t>(size));
  };
  if (retry_on_signal(truncate) != 0) fail_with(errno, path_, "resize");
}

// ext4 otherwise reserves each block by itself, which is a third of the cost of a write. Elsewhere
// this may do harm: on btrfs it turns compression off.
void File::preallocate([[maybe_unused]] ByteRange range) const {
#ifdef __linux__
  const int fd = static_cast<int>(handle_);
  struct statfs system{};
  if (::fstatfs(fd, &system) != 0 || system.f_type != EXT4_SUPER_MAGIC) return;
  ::fallocate(fd, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.offset),
              static_cast<off_t>(range.size));
#endif
}

void File::sync() const {
  const int fd = static_cast<int>(handle_);
#ifdef __APPLE__
  if (::fcntl(fd, F_FULLFSYNC) == 0) return;
#endif
  // Some file systems cannot sync a folder, and say so with EINVAL.
  if (retry_on_signal([&] { return ::fsync(fd); }) != 0 && errno != EINVAL && errno != ENOTSUP) {
    fail_with(errno, path_, "sync");
  }
}

void File::start_write_back([[maybe_unused]] ByteRange range) const {
#ifdef __linux__
  ::sync_file_range(static_cast<int>(handle_), static_cast<off_t>(range.offset),
                    static_cast<off_t>(range.size), SYNC_FILE_RANGE_WRITE);
#endif
}

void File::await_write_back([[maybe_unused]] ByteRange range) const {
#ifdef __linux__
  // The kernel reports a write error once, so a later fsync would not see this one.
  if (::sync_file_range(static_cast<int>(handle_), static_cast<off_t>(range.offset),
                        static_cast<off_t>(range.size), SYNC_FILE_RANGE_WAIT_BEFORE) != 0 &&
      (errno == EIO || errno == ENOSPC || errno == EDQUOT)) {
    fail_with(errno, path_, "write");
  }
#endif
}

void File::drop_cached([[maybe_unused]] ByteRange range) const {
#ifdef POSIX_FADV_DONTNEED
  ::posix_fadvise(static_cast<int>(handle_), static_cast<off_t>(range.offset),
                  static_cast<off_t>(range.size), POSIX_FADV_DONTNEED);
#endif
}

File::Lock File::try_lock() {
  const int fd = static_cast<int>(handle_);
  if (retry_on_signal([&] { return set_lock(fd, true); }) != 0)
    return errno == EAGAIN || errno == EACCES ? Lock::refused : Lock::unavailable;
  locked_ = true;
  record_lock(fd, true);
  return Lock::taken;
}

void File::unlock() {
  if (!std::exchange(locked_, false)) return;
  set_lock(static_cast<int>(handle_), false);
  record_lock(static_cast<int>(handle_), false);
}

std::FILE* open_stdio(const std::string& path, std::string_view mode) {
  return std::fopen(path.c_str(), std::string(mode).c_str());
}

}  // namespace headrace::os
