// With LD_PRELOAD, this makes the local disk behave as other file systems do. The variable
// SIMULATED_FILE_SYSTEM holds any of these words:
//
//   no-locks       Every lock call fails with ENOLCK.
//   denied-locks   Every lock call fails with EACCES, which may also mean that a lock is taken.
//   local-locks    Every lock call succeeds and excludes no one, as between two machines.
//   network        It says that it is NFS. As on SMB, a rename over a file that this process has
//                  open removes that file and fails.
//   stale          Every seventh opening or reading of a chunk fails with ESTALE.
//   old-kernel     It is Linux 4.18, whose syncfs reports no errors. Once that has been called,
//                  the sync of a file that starts with the byte 0xff fails.
//   show-syncs     The path of each file or folder that is synced goes to stdout.
//   kill=N         The process is killed just before its Nth rename or link.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

// What follows `word` in the variable, or null.
const char* simulated(const char* word) {
  const char* const all = std::getenv("SIMULATED_FILE_SYSTEM");  // NOLINT(concurrency-mt-unsafe)
  const char* const found = all != nullptr ? std::strstr(all, word) : nullptr;
  return found != nullptr ? found + std::strlen(word) : nullptr;
}

bool simulates(const char* word) { return simulated(word) != nullptr; }

template <typename Function>
Function* original(Function* /*type*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int fail_with(int code) {
  errno = code;
  return -1;
}

std::string path_of(int descriptor) {
  std::string path(4096, '\0');
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  path.resize(std::max<ssize_t>(readlink(link.c_str(), path.data(), path.size()), 0));
  return path;
}

void show_sync(int descriptor) {
  if (simulates("show-syncs")) dprintf(STDOUT_FILENO, "%s\n", path_of(descriptor).c_str());
}

bool is_open_here(const char* path) {
  struct stat wanted = {};
  if (stat(path, &wanted) != 0) return false;
  bool found = false;
  DIR* const descriptors = opendir("/proc/self/fd");
  if (descriptors == nullptr) std::abort();
  while (const dirent* entry = readdir(descriptors)) {  // NOLINT(concurrency-mt-unsafe)
    struct stat open = {};
    found |= fstatat(dirfd(descriptors), entry->d_name, &open, 0) == 0 &&
             open.st_dev == wanted.st_dev && open.st_ino == wanted.st_ino;
  }
  closedir(descriptors);
  return found;
}

bool is_stale(const std::string& path) {
  static std::atomic<int> count = 0;
  return path.find("/c/") != std::string::npos && path.find("/.") == std::string::npos &&
         ++count % 7 == 0;
}

std::atomic<bool> write_back_failed = false;

void count_change() {
  static std::atomic<long> count = 0;
  const char* const fatal = simulated("kill=");
  if (fatal != nullptr && ++count == std::strtol(fatal, nullptr, 10)) kill(getpid(), SIGKILL);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,
// modernize-avoid-variadic-functions)
extern "C" {

int fcntl(int descriptor, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_OFD_SETLK || command == F_OFD_SETLKW || command == F_SETLK) {
    if (simulates("no-locks")) return fail_with(ENOLCK);
    if (simulates("denied-locks")) return fail_with(EACCES);
    if (simulates("local-locks")) return 0;
  }
  return original(fcntl, "fcntl")(descriptor, command, argument);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (simulates("stale") && is_stale(path)) return fail_with(ESTALE);
  return original(open, "open")(path, flags, mode);
}

ssize_t pread(int descriptor, void* out, size_t size, off_t offset) {
  if (simulates("stale") && is_stale(path_of(descriptor))) return fail_with(ESTALE);
  return original(pread, "pread")(descriptor, out, size, offset);
}

int statfs(const char* path, struct statfs* out) noexcept {
  const int result = original(statfs, "statfs")(path, out);
  if (simulates("network")) out->f_type = NFS_SUPER_MAGIC;
  return result;
}

int rename(const char* from, const char* to) noexcept {
  count_change();
  if (simulates("network") && is_open_here(to)) {
    unlink(to);
    return fail_with(EACCES);
  }
  return original(rename, "rename")(from, to);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (simulates("network")) return fail_with(EINVAL);
  count_change();
  return original(renameat2, "renameat2")(from_folder, from, to_folder, to, flags);
}

int link(const char* from, const char* to) noexcept {
  count_change();
  return original(link, "link")(from, to);
}

int uname(utsname* out) noexcept {
  const int result = original(uname, "uname")(out);
  if (simulates("old-kernel")) std::memcpy(out->release, "4.18.0", sizeof("4.18.0"));
  return result;
}

int syncfs(int descriptor) noexcept {
  show_sync(descriptor);
  write_back_failed = simulates("old-kernel");
  return original(syncfs, "syncfs")(descriptor);
}

int fsync(int descriptor) {
  show_sync(descriptor);
  if (write_back_failed && std::ifstream(path_of(descriptor)).get() == 0xff) return fail_with(EIO);
  return original(fsync, "fsync")(descriptor);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,
// modernize-avoid-variadic-functions)
