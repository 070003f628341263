#include "base/os/os.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <malloc.h>
#include <sched.h>
#include <sys/vfs.h>
#else
#include <sys/random.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <limits>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/os/paths.h"
#include "base/strings.h"

#ifndef __linux__
extern char** environ;
#endif

namespace headrace::os {
namespace {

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

template <typename F>
auto despite_signals(const F& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// NFS finds the file that has the name now only if it is asked again.
template <typename F>
auto despite_stale_handles(const F& call) {
  constexpr int kAttempts = 8;
  auto result = despite_signals(call);
  for (int attempt = 1; attempt < kAttempts && result < 0 && errno == ESTALE; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(attempt - 1));
    result = despite_signals(call);
  }
  return result;
}

bool means_absent(int code) { return code == ENOENT || code == ENOTDIR; }

int open_path(const std::string& path, int flags) {
  return despite_stale_handles([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

DIR* open_folder(const std::string& path) {
  DIR* folder = nullptr;
  despite_stale_handles([&] { return (folder = ::opendir(path.c_str())) != nullptr ? 0 : -1; });
  return folder;
}

// For a path that was not found. A link to an unmounted disk must not pass for an absent file.
void refuse_broken_link(std::string path) {
  struct stat raw{};
  while (!path.empty() && ::lstat(path.c_str(), &raw) != 0) path = parent(path);
  if (S_ISLNK(raw.st_mode) && ::access(path.c_str(), F_OK) != 0) {
    fail(ErrorKind::damaged, "{}: is a link to something that is not there", path);
  }
}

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

// The start of a small file under /proc or /sys; empty if it cannot be read.
std::string read_setting(const std::string& path) {
  const int fd = open_path(path, O_RDONLY);
  if (fd < 0) return {};
  std::array<char, 4096> text{};
  const auto size = despite_signals([&] { return ::read(fd, text.data(), text.size()); });
  ::close(fd);
  return size > 0 ? std::string(text.data(), static_cast<std::size_t>(size)) : std::string();
}

// The number after `label`; zero if there is none, as for a cgroup's "max" or "-1".
std::uint64_t number_after(const std::string& text, std::string_view label = "") {
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return 0;
  return static_cast<std::uint64_t>(
      std::max(0LL, std::strtoll(text.c_str() + at + label.size(), nullptr, 10)));
}

// This process's cgroup and all its parents, since the limits of each one apply. An empty
// controller stands for cgroup v2.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  const std::string root = controller.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
  std::vector<std::string> folders = {root};
  const std::string text = read_setting("/proc/self/cgroup");
  const std::string label = ":" + controller + ":";
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return folders;
  const std::size_t start = at + label.size();
  for (std::string path = text.substr(start, text.find('\n', start) - start); path.size() > 1;
       path = parent(path)) {
    folders.push_back(root + path);
  }
  return folders;
}

std::string nearest_existing(std::string path) {
  while (::access(path.c_str(), F_OK) != 0 && !parent(path).empty()) path = parent(path);
  return path;
}

// What /proc/ID/stat says.
struct ProcessEntry {
  static std::optional<ProcessEntry> of(std::string_view id) {
    constexpr std::size_t kStartTime = 19;  // Counted from the state, which follows the name.
    const std::string text = read_setting(fmt::format("/proc/{}/stat", id));
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string::npos) return std::nullopt;
    const auto fields = split(std::string_view(text).substr(name_end + 2), ' ');
    if (fields.size() <= kStartTime) return std::nullopt;
    return ProcessEntry{fields[0] == "Z", std::string(fields[kStartTime])};
  }

  bool zombie = false;
  std::string started;
};

// Equal where a process ID means the same process. Empty if /proc is not that of our namespace.
std::string process_table() {
  std::error_code error;
  const std::string self = std::filesystem::read_symlink("/proc/self", error);
  const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", error);
  const std::string boot = boot_id();
  if (self != std::to_string(::getpid()) || space.empty() || boot.empty()) return {};
  return boot + space;
}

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

// Which descriptors hold a lock. Not a set, since a fork could find its mutex held.
std::array<std::atomic<bool>, 1 << 14> locking_descriptors;

// A forked child shares its parent's locks, and would keep them after the parent was killed. The
// numbers stay taken, for the Files that it has inherited.
void give_up_inherited_locks() {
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

void note_lock(int fd, bool held) {
  static constinit std::atomic<bool> registered = false;
  if (!registered.exchange(true)) at_fork(nullptr, nullptr, give_up_inherited_locks);
  if (fd < std::ssize(locking_descriptors)) locking_descriptors[fd] = held;
}

std::atomic<bool> interrupt_flag = false;
std::atomic<int> interrupt_exit_status = 0;

std::atomic<bool> survives_first_interrupt = false;
std::atomic<std::int64_t> first_interrupt_ms = 0;

void on_overdue(int /*signal*/) { ::_exit(interrupt_exit_status); }

void on_interrupt(int /*signal*/) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  const bool first = !interrupt_flag.exchange(true);
  if (first) first_interrupt_ms = now_ms;
  // `timeout` and job schedulers send one signal twice, to the process and to its group.
  const bool second = !first && now_ms - first_interrupt_ms > 200;
  if (!(survives_first_interrupt ? second : first)) return;
  survives_first_interrupt = false;
  itimerval timer{};
  timer.it_value.tv_usec = 700'000;
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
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

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)),
      path_(std::move(other.path_)),
      locked_(std::exchange(other.locked_, false)) {}

File& File::operator=(File&& other) noexcept {
  release();
  handle_ = std::exchange(other.handle_, -1);
  path_ = std::move(other.path_);
  locked_ = std::exchange(other.locked_, false);
  return *this;
}

File::~File() { release(); }

void File::release() {
  // Closing alone would leave the lock with a forked child's copy of the descriptor.
  unlock();
  if (handle_ >= 0) ::close(static_cast<int>(std::exchange(handle_, -1)));
}

void File::close() {
  unlock();
  const int fd = static_cast<int>(std::exchange(handle_, -1));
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
    const auto count = despite_signals([&] {
      return ::pread(static_cast<int>(handle_), out.data() + done,
                     std::min(out.size() - done, kGiB), static_cast<off_t>(offset + done));
    });
    if (count < 0) fail_with(errno, path_, "read");
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

void File::write(std::uint64_t offset, Bytes data) const {
  for (std::size_t done = 0; done < data.size();) {
    const auto count = despite_signals([&] {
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
  if (despite_signals(truncate) != 0) fail_with(errno, path_, "resize");
}

void File::sync() const {
  const int fd = static_cast<int>(handle_);
#ifdef __APPLE__
  if (::fcntl(fd, F_FULLFSYNC) == 0) return;
#endif
  // Some file systems cannot sync a folder, and say so with EINVAL.
  if (despite_signals([&] { return ::fsync(fd); }) != 0 && errno != EINVAL && errno != ENOTSUP) {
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

File::Lock File::try_lock() {
  const int fd = static_cast<int>(handle_);
  if (despite_signals([&] { return set_lock(fd, true); }) != 0)
    return errno == EAGAIN || errno == EACCES ? Lock::refused : Lock::unavailable;
  locked_ = true;
  note_lock(fd, true);
  return Lock::taken;
}

void File::unlock() {
  if (!std::exchange(locked_, false)) return;
  set_lock(static_cast<int>(handle_), false);
  note_lock(static_cast<int>(handle_), false);
}

std::optional<FileStatus> status(const std::string& path) {
  struct stat raw{};
  if (despite_stale_handles([&] { return ::stat(path.c_str(), &raw); }) == 0) return to_status(raw);
  if (!means_absent(errno)) fail_with(errno, path, "inspect");
  return std::nullopt;
}

std::string absolute(const std::string& path) {
  std::error_code error;
  std::string result;
  // ".." is left alone, since what it means depends on links.
  for (const auto& part : std::filesystem::absolute(path, error).relative_path()) {
    if (!part.empty() && part != ".") result += "/" + part.string();
  }
  if (error) fail_with(error.value(), path, "resolve");
  return result.empty() ? "/" : result;
}

std::string canonical(const std::string& path) {
  std::error_code error;
  const auto result = std::filesystem::weakly_canonical(absolute(path), error);
  return absolute(error ? path : result.string());
}

std::string parent(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos || path == "/") return {};
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string with_slashes(std::string_view path) { return std::string(path); }

std::size_t root_size(std::string_view path) { return path.starts_with('/') ? 1 : 0; }

std::string path_of_file_url(std::string rest) { return rest; }

std::string objection_to(std::string_view /*key*/) { return {}; }

std::string folded(std::string_view name) {
#ifdef __APPLE__
  return lowercase(name);
#else
  return std::string(name);
#endif
}

std::vector<std::string> temporary_folders() {
  return {environment("TMPDIR").value_or(""), "/var/tmp", "/tmp"};
}

std::vector<std::string> command_line(int argc, const char* const* argv) {
  return {argv, argv + argc};
}

std::FILE* open_stdio(const std::string& path, std::string_view mode) {
  return std::fopen(path.c_str(), std::string(mode).c_str());
}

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
    } else if (despite_stale_handles([&] { return ::fstatat(fd, found->d_name, &raw, 0); }) == 0) {
      entry.status = to_status(raw);
    } else if (!entry.is_link) {
      if (errno == ENOENT) continue;
      fail_with(errno, path + "/" + found->d_name, "inspect");
    }
    if (!visit(entry)) return;
  }
  if (errno != 0 && errno != ENOENT) fail_with(errno, path, "list");
}

void make_folders(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) == 0) return;
  if (errno == ENOENT && !parent(path).empty()) {
    make_folders(parent(path));
    if (::mkdir(path.c_str(), 0777) == 0) return;
  }
  const int code = errno;
  if (code == EEXIST) {
    const auto found = status(path);
    if (found && found->type == FileType::folder) return;
    // Another process may have removed it again; a link to nothing would still be there.
    if (struct stat raw{}; ::lstat(path.c_str(), &raw) != 0) return make_folders(path);
  }
  fail_with(code, path, "create the folder");
}

void remove_file(const std::string& path) {
  const auto unlink = [&] { return ::unlink(path.c_str()); };
  if (despite_stale_handles(unlink) != 0 && !means_absent(errno)) fail_with(errno, path, "remove");
}

void remove_folder(const std::string& path) {
  if (::rmdir(path.c_str()) != 0 && !means_absent(errno) && errno != ENOTEMPTY && errno != EEXIST) {
    fail_with(errno, path, "remove");
  }
}

Renamed rename(const std::string& from, const std::string& to, bool replace) {
  int result = 0;
  if (replace) {
    result = despite_stale_handles([&] { return ::rename(from.c_str(), to.c_str()); });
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

bool sync_file_system([[maybe_unused]] const std::string& path) {
#ifdef __linux__
  if (file_system(path).networked) return false;
  const int fd = open_path(path, O_RDONLY);
  if (fd < 0) fail_with(errno, path, "sync");
  const int code = ::syncfs(fd) == 0 ? 0 : errno;
  ::close(fd);
  if (code != 0 && code != ENOSYS && code != EPERM) fail_with(code, path, "sync");
  // Before Linux 5.8 it reports no write error. It has still made each file's own sync quick.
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

std::byte* map_memory(std::size_t size) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    fail(ErrorKind::memory, "the system refused {} more bytes of memory. Set a lower limit.", size);
  }
#ifdef MADV_HUGEPAGE
  if (size >= 2 * kMiB) ::madvise(memory, size, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(memory);
}

void unmap_memory(std::byte* memory, std::size_t size) { ::munmap(memory, size); }

std::uint64_t usable_memory() {
  auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  for (const auto& [controller, file] :
       {std::pair("", "/memory.max"), std::pair("memory", "/memory.limit_in_bytes")}) {
    for (const std::string& folder : cgroup_folders(controller)) {
      const std::uint64_t limit = number_after(read_setting(folder + file));
      if (limit > 0) memory = std::min(memory, limit);
    }
  }
  return memory;
}

int usable_cores() {
  std::uint64_t cores = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t set; ::sched_getaffinity(0, sizeof set, &set) == 0) cores = CPU_COUNT(&set);
#endif
  const auto apply = [&](std::uint64_t quota, std::uint64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  };
  for (const std::string& folder : cgroup_folders("")) {
    const std::string text = read_setting(folder + "/cpu.max");
    apply(number_after(text), number_after(text, " "));
  }
  for (const std::string& folder : cgroup_folders("cpu,cpuacct")) {
    apply(number_after(read_setting(folder + "/cpu.cfs_quota_us")),
          number_after(read_setting(folder + "/cpu.cfs_period_us")));
  }
  return static_cast<int>(cores);
}

std::size_t open_file_limit() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 256;
}

std::uint64_t file_size_limit() {
  rlimit limit{};
  const bool limited = ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return limited ? limit.rlim_cur : std::numeric_limits<std::uint64_t>::max();
}

std::uint64_t resident_memory() {
  const std::uint64_t size = number_after(read_setting("/proc/self/status"), "VmRSS:") * kKiB;
  return size > 0 ? size : peak_resident_memory();
}

std::uint64_t peak_resident_memory() {
  // getrusage() also counts what the parent held before exec, so it comes second.
  const std::uint64_t peak = number_after(read_setting("/proc/self/status"), "VmHWM:") * kKiB;
  if (peak > 0) return peak;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<std::uint64_t>(usage.ru_maxrss);
#else
  return static_cast<std::uint64_t>(usage.ru_maxrss) * kKiB;
#endif
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string boot_id() {
  const std::string text = read_setting("/proc/sys/kernel/random/boot_id");
  return text.substr(0, text.find('\n'));
}

std::string lock_domain() { return boot_id(); }

std::string process_name() {
  const std::string table = process_table();
  const std::string id = std::to_string(::getpid());
  const auto own = ProcessEntry::of(id);
  return table.empty() || !own ? "" : fmt::format("{}/{}/{}", table, id, own->started);
}

ProcessState process_state(std::string_view name) {
  const auto parts = split(name, '/');
  const auto id = parts.size() == 3 ? parse_integer(parts[1]) : std::nullopt;
  if (!id || *id <= 0 || parts[0].empty() || parts[0] != process_table())
    return ProcessState::unknown;
  if (::kill(static_cast<pid_t>(*id), 0) != 0 && errno == ESRCH) return ProcessState::ended;
  // Other users' processes may be hidden.
  const auto found = ProcessEntry::of(parts[1]);
  if (!found) return ProcessState::unknown;
  return found->zombie || found->started != parts[2] ? ProcessState::ended : ProcessState::running;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) fail_with(errno, "the system", "make randomness");
  return number;
}

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  ::pthread_atfork(before, in_parent, in_child);
}

void prepare_process() {
  handle(SIGXFSZ, SIG_IGN);
  handle(SIGPIPE, SIG_IGN);
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 8192));
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
#ifdef __GLIBC__
  // Fixed values turn off the thresholds that grow by themselves to 32 and 64 MiB.
  ::mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
#endif
}

void catch_interrupts(int exit_status) {
  interrupt_exit_status = exit_status;
  handle(SIGALRM, on_overdue);
  handle(SIGINT, on_interrupt);
  handle(SIGTERM, on_interrupt);
}

bool interrupt_caught() { return interrupt_flag; }

void survive_first_interrupt() {
  survives_first_interrupt = true;
  // A terminal that is closed must not cost what is held either. Under nohup it is ignored.
  struct sigaction hangup{};
  if (::sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    handle(SIGHUP, on_interrupt);
}

std::optional<std::size_t> read_input(MutableBytes out) {
#ifdef F_SETPIPE_SZ
  // The usual 64 KiB would have both ends wait for each other all the time.
  [[maybe_unused]] static const int kPipeSize = ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);
#endif
  pollfd readable{STDIN_FILENO, POLLIN, 0};
  if (despite_signals([&] { return ::poll(&readable, 1, 20); }) == 0) return 0;
  const auto count =
      despite_signals([&] { return ::read(STDIN_FILENO, out.data(), std::min(out.size(), kGiB)); });
  if (count < 0 && errno == EAGAIN) return 0;
  if (count < 0) fail_with(errno, "stdin", "read");
  return count > 0 ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

bool input_is_terminal() { return ::isatty(STDIN_FILENO) != 0; }

std::optional<int> terminal_width() {
  if (::isatty(STDERR_FILENO) == 0) return std::nullopt;
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string home_folder() {
  if (auto home = environment("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(::getuid(), &entry, text.data(), text.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

void keep_from_programs(std::intptr_t socket) {
  ::fcntl(static_cast<int>(socket), F_SETFD, FD_CLOEXEC);
}

ProgramResult run_program(const std::vector<std::string>& words, std::size_t output_limit,
                          FunctionRef<void()> poll) {
  struct Child {
    std::array<int, 2> pipe = {-1, -1};
    pid_t id = 0;
    ~Child() {
      for (const int end : pipe) {
        if (end >= 0) ::close(end);
      }
      if (id > 0 && ::kill(id, SIGKILL) == 0)
        despite_signals([&] { return ::waitpid(id, nullptr, 0); });
    }
  } child;
  if (::pipe(child.pipe.data()) != 0) fail_with(errno, words.at(0), "run");
  for (const int end : child.pipe) keep_from_programs(end);

  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, child.pipe[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t id = 0;
  const int code =
      ::posix_spawnp(&id, words.at(0).c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail_with(code, words[0], "run");
  child.id = id;

  // Its end is told by its exit, not by the pipe, which an agent that it starts may keep open.
  ProgramResult result;
  std::array<char, 4096> text{};
  while (true) {
    poll();
    pollfd readable{child.pipe[0], POLLIN, 0};
    if (::poll(&readable, 1, child.id > 0 ? 5 : 0) > 0) {
      const auto size = std::max<ssize_t>(0, ::read(child.pipe[0], text.data(), text.size()));
      result.output.append(text.data(),
                           std::min<std::size_t>(size, output_limit - result.output.size()));
    } else if (child.id == 0) {
      return result;
    } else if (int status = 0; ::waitpid(child.id, &status, WNOHANG) != 0) {
      child.id = 0;
      result.exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
}

}  // namespace headrace::os
