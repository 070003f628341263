// os::File.
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/windows/api.h"
#include "base/os/windows/rename.h"
#include "base/os/windows/status.h"

// This header needs windows.h first.
#include <winioctl.h>

namespace headrace::os {
namespace {

// Without the first flag, threads that share a file would take turns.
constexpr DWORD kShareable = FILE_FLAG_OVERLAPPED | FILE_FLAG_BACKUP_SEMANTICS;
// Shares and older drivers refuse much larger requests.
constexpr std::size_t kMaxRequestSize = 16 * kMiB;
// NTFS writes zeros into a gap, unless the file is marked as sparse.
constexpr std::uint64_t kMaxFilledGap = 32 * kMiB;
// A lock keeps others from the bytes that it covers, so it covers one that no file has.
constexpr std::uint64_t kLockedByte = (std::uint64_t{1} << 63) - 2;

HANDLE as_handle(std::intptr_t handle) {
  return reinterpret_cast<HANDLE>(handle);  // NOLINT(performance-no-int-to-ptr)
}

std::intptr_t as_number(Handle handle) { return reinterpret_cast<std::intptr_t>(handle.release()); }

void WINAPI close_event(void* event) { ::CloseHandle(event); }

// A thread_local would do, but MinGW runs its destructor after it has freed its memory.
HANDLE event_of_this_thread() {
  static const DWORD slot = ::FlsAlloc(close_event);
  HANDLE event = ::FlsGetValue(slot);
  if (event != nullptr) return event;
  event = ::CreateEventW(nullptr, TRUE, FALSE, nullptr);
  if (event == nullptr || !::FlsSetValue(slot, event))
    fail_with(::GetLastError(), "the system", "make an event");
  return event;
}

struct Outcome {
  DWORD error = ERROR_SUCCESS;
  DWORD count = 0;
};

// Starts a request at `offset`, and waits for its end.
Outcome request(HANDLE file, std::uint64_t offset, FunctionRef<BOOL(OVERLAPPED*)> start) {
  OVERLAPPED state{};
  state.Offset = static_cast<DWORD>(offset);
  state.OffsetHigh = static_cast<DWORD>(offset >> 32);
  state.hEvent = event_of_this_thread();
  Outcome outcome = {error_of(start(&state))};
  if (outcome.error == ERROR_IO_PENDING) {
    outcome.error = error_of(::GetOverlappedResult(file, &state, &outcome.count, TRUE));
  } else if (outcome.error == ERROR_SUCCESS) {
    outcome.count = static_cast<DWORD>(state.InternalHigh);
  }
  return outcome;
}

DWORD write_all(HANDLE file, std::uint64_t offset, Bytes data) {
  for (std::size_t done = 0; done < data.size();) {
    const auto size = static_cast<DWORD>(std::min(data.size() - done, kMaxRequestSize));
    const Outcome outcome = request(file, offset + done, [&](OVERLAPPED* state) {
      return ::WriteFile(file, data.data() + done, size, nullptr, state);
    });
    if (outcome.error != ERROR_SUCCESS) return outcome.error;
    if (outcome.count == 0) return ERROR_DISK_FULL;
    done += outcome.count;
  }
  return ERROR_SUCCESS;
}

void allow_hole_up_to(HANDLE file, std::uint64_t offset) {
  LARGE_INTEGER size{};
  if (offset <= kMaxFilledGap || !::GetFileSizeEx(file, &size) ||
      offset - kMaxFilledGap <= static_cast<std::uint64_t>(size.QuadPart)) {
    return;
  }
  // A file system without holes refuses, and fills the gap.
  DWORD unused = 0;
  request(file, 0, [&](OVERLAPPED* state) {
    return ::DeviceIoControl(file, FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, state);
  });
}

}  // namespace

std::optional<File> File::open(const std::string& path, Use use) {
  Opened opened = open_existing(
      path, use == Use::update ? GENERIC_READ | GENERIC_WRITE : GENERIC_READ, kShareable);
  if (use == Use::update &&
      (opened.error == ERROR_ACCESS_DENIED || opened.error == ERROR_WRITE_PROTECT))
    opened = open_existing(path, GENERIC_READ, kShareable);
  if (opened.handle) return File(as_number(std::move(opened.handle)), path);
  if (!means_absent(opened.error)) fail_with(opened.error, path, "open");
  refuse_broken_link(path);
  return std::nullopt;
}

std::optional<File> File::create(const std::string& path) {
  Opened opened = open_native(native_path(path), GENERIC_READ | GENERIC_WRITE, FILE_FLAG_OVERLAPPED,
                              CREATE_NEW);
  if (opened.handle) return File(as_number(std::move(opened.handle)), path);
  if (!means_absent(opened.error) || opened.error == ERROR_INVALID_NAME)
    fail_with(opened.error, path, "create");
  return std::nullopt;
}

File File::temporary(const std::string& folder) {
  const std::string path = fmt::format("{}/.headrace-scratch-{:016x}", folder, random_number());
  Opened opened = open_native(native_path(path), GENERIC_READ | GENERIC_WRITE,
                              FILE_FLAG_OVERLAPPED | FILE_FLAG_DELETE_ON_CLOSE, CREATE_NEW);
  if (!opened.handle) fail_with(opened.error, folder, "create a scratch file");
  File file(as_number(std::move(opened.handle)), folder + " (scratch)");
  remove_file(path);
  return file;
}

void File::release() {
  // Closing releases the lock too, but the system may delay that.
  unlock();
  if (handle_ != kNoHandle) ::CloseHandle(as_handle(std::exchange(handle_, kNoHandle)));
}

void File::close() {
  unlock();
  if (handle_ != kNoHandle && !::CloseHandle(as_handle(std::exchange(handle_, kNoHandle))))
    fail_with(::GetLastError(), path_, "write");
}

FileStatus File::status() const { return status_of(as_handle(handle_), path_); }

std::size_t File::read(std::uint64_t offset, MutableBytes out) const {
  const HANDLE file = as_handle(handle_);
  std::size_t done = 0;
  while (done < out.size()) {
    const auto size = static_cast<DWORD>(std::min(out.size() - done, kMaxRequestSize));
    const Outcome outcome = request(file, offset + done, [&](OVERLAPPED* state) {
      return ::ReadFile(file, out.data() + done, size, nullptr, state);
    });
    if (outcome.error != ERROR_SUCCESS && outcome.error != ERROR_HANDLE_EOF)
      fail_with(outcome.error, path_, "read");
    if (outcome.count == 0) break;
    done += outcome.count;
  }
  return done;
}

void File::read_ahead(ByteRange range) const {
  std::array<std::byte, 64 * kKiB> unused;
  for (std::uint64_t at = range.offset; at < range.end(); at += unused.size()) {
    request(as_handle(handle_), at, [&](OVERLAPPED* state) {
      return ::ReadFile(as_handle(handle_), unused.data(), unused.size(), nullptr, state);
    });
  }
}

void File::write(std::uint64_t offset, Bytes data) const {
  allow_hole_up_to(as_handle(handle_), offset);
  if (const DWORD code = write_all(as_handle(handle_), offset, data))
    fail_with(code, path_, "write");
}

bool File::write_direct(std::uint64_t offset, Bytes data) const {
  const Opened direct = open_without_retry(native_path(path_), GENERIC_WRITE,
                                           FILE_FLAG_OVERLAPPED | FILE_FLAG_NO_BUFFERING);
  if (!direct.handle) return false;
  const DWORD code = write_all(direct.handle.get(), offset, data);
  if (code != ERROR_SUCCESS && !means_unsupported(code)) fail_with(code, path_, "write");
  return code == ERROR_SUCCESS;
}

void File::resize(std::uint64_t size) const {
  allow_hole_up_to(as_handle(handle_), size);
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  const DWORD code = retry_while_in_use([&]() -> DWORD {
    const DWORD result = error_of(
        ::SetFileInformationByHandle(as_handle(handle_), FileEndOfFileInfo, &end, sizeof end));
    return result == ERROR_USER_MAPPED_FILE ? ERROR_SHARING_VIOLATION : result;
  });
  if (code != ERROR_SUCCESS) fail_with(code, path_, "resize");
}

void File::preallocate(ByteRange /*range*/) const {}

void File::sync() const {
  const bool folder = status().type == FileType::folder;
  DWORD code = folder ? ERROR_ACCESS_DENIED : error_of(::FlushFileBuffers(as_handle(handle_)));
  if (code == ERROR_ACCESS_DENIED) {
    // Flushing needs write access.
    const Opened writer = open_existing(path_, FILE_WRITE_DATA | FILE_APPEND_DATA);
    code = writer.handle ? error_of(::FlushFileBuffers(writer.handle.get())) : writer.error;
  }
  // Some file systems cannot sync a folder, and each says so in its own way.
  if (code == ERROR_SUCCESS || means_unsupported(code) || means_absent(code) ||
      (folder && (code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION))) {
    return;
  }
  fail_with(code, path_, "sync");
}

// The cache manager starts write-back within a second, and slows down writers that outrun it.
void File::start_write_back(ByteRange /*range*/) const {}
void File::await_write_back(ByteRange /*range*/) const {}

// Windows has no documented call for this. It moves written pages to the standby list, which counts
// as available memory and is charged to no process.
void File::drop_cached(ByteRange /*range*/) const {}

File::Lock File::try_lock() {
  if (locked_) return Lock::taken;
  const HANDLE file = as_handle(handle_);
  const Outcome outcome = request(file, kLockedByte, [&](OVERLAPPED* state) {
    return ::LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, state);
  });
  locked_ = outcome.error == ERROR_SUCCESS;
  if (locked_) return Lock::taken;
  return outcome.error == ERROR_LOCK_VIOLATION ? Lock::refused : Lock::unavailable;
}

void File::unlock() {
  if (!std::exchange(locked_, false)) return;
  ::UnlockFile(as_handle(handle_), static_cast<DWORD>(kLockedByte),
               static_cast<DWORD>(kLockedByte >> 32), 1, 0);
}

std::FILE* open_stdio(const std::string& path, std::string_view mode) {
  // The older C library's fopen() does not know "x".
  const int how = mode == "a" ? _O_APPEND : mode == "wx" ? _O_EXCL : _O_TRUNC;
  const int descriptor =
      ::_wopen(native_path(path).c_str(), _O_WRONLY | _O_CREAT | _O_BINARY | _O_NOINHERIT | how,
               _S_IREAD | _S_IWRITE);
  if (descriptor < 0) return nullptr;
  std::FILE* const file = ::_fdopen(descriptor, mode == "a" ? "ab" : "wb");
  if (file == nullptr) ::_close(descriptor);
  return file;
}

}  // namespace headrace::os
