#include "base/os/windows/rename.h"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/fingerprint.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/windows/volume.h"
#include "base/per_process.h"

namespace headrace::os {
namespace {

constexpr std::string_view kOldFileSuffix = ".headrace-old";
constexpr std::string_view kTombstoneSuffix = ".headrace-removed";
// A process that was suspended in mid-swap must not stop the others for good.
constexpr DWORD kSwapTimeoutMs = 30'000;
constexpr DWORD kEntryItself = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;

// Older SDKs lack these.
constexpr auto kDispositionInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(21);
constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
constexpr DWORD kReplaceOrDelete = 0x1;
constexpr DWORD kPosixSemantics = 0x2;
constexpr DWORD kDeleteIfReadOnly = 0x10;
constexpr DWORD kReplaceIfReadOnly = 0x40;

bool needs_swaps(const std::string& path) { return !volume_of(path).replaces_open_files; }

// A name is hashed to one of these, without its folder, since many paths may lead to that folder.
struct SwapMutexes {
  SwapMutexes() {
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::wstring name = to_utf16(fmt::format(R"(Local\headrace-swap-{})", i));
      all[i].reset(::CreateMutexW(nullptr, FALSE, name.c_str()));
      // An elevated process created the named mutex, and we may not open it.
      if (!all[i]) all[i].reset(::CreateMutexW(nullptr, FALSE, nullptr));
    }
  }

  std::array<Handle, 8> all;
};

DWORD move_to(const Handle& file, const std::string& path, DWORD flags = 0) {
  const std::wstring name = native_path(path);
  const std::size_t name_size = name.size() * sizeof(wchar_t);
  std::vector<FILE_RENAME_INFO> info(2 + name_size / sizeof(FILE_RENAME_INFO));
  auto* const bytes = reinterpret_cast<std::byte*>(info.data());
  // The flags lie where the older form has ReplaceIfExists.
  store(bytes, flags);
  info[0].FileNameLength = static_cast<DWORD>(name_size);
  std::memcpy(bytes + offsetof(FILE_RENAME_INFO, FileName), name.c_str(),
              name_size + sizeof(wchar_t));
  return error_of(::SetFileInformationByHandle(
      file.get(), (flags & kPosixSemantics) != 0 ? kRenameInfoEx : FileRenameInfo, bytes,
      static_cast<DWORD>(info.size() * sizeof(FILE_RENAME_INFO))));
}

bool means_exists(DWORD code) { return code == ERROR_ALREADY_EXISTS || code == ERROR_FILE_EXISTS; }

DWORD delete_immediately(const Handle& file) {
  DWORD flags = kReplaceOrDelete | kPosixSemantics | kDeleteIfReadOnly;
  return error_of(
      ::SetFileInformationByHandle(file.get(), kDispositionInfoEx, &flags, sizeof flags));
}

DWORD delete_on_close(const Handle& file) {
  FILE_DISPOSITION_INFO info = {TRUE};
  return error_of(
      ::SetFileInformationByHandle(file.get(), FileDispositionInfo, &info, sizeof info));
}

// Frees the name `path`, which `file` has.
DWORD discard(const Handle& file, const std::string& path) {
  if (const DWORD code = delete_immediately(file); !means_unsupported(code)) return code;
  const std::string tombstone =
      fmt::format("{}/.{:016x}{}", parent(absolute(path)), random_number(), kTombstoneSuffix);
  if (const DWORD code = move_to(file, tombstone)) return code;
  if (delete_on_close(file) == ERROR_ACCESS_DENIED) {
    ::SetFileAttributesW(native_path(tombstone).c_str(), FILE_ATTRIBUTE_NORMAL);
    delete_on_close(file);
  }
  return ERROR_SUCCESS;
}

Opened open_to_move(const std::string& path) {
  return open_native(native_path(path), DELETE | FILE_READ_ATTRIBUTES, kEntryItself);
}

bool is_real_folder(const Handle& entry) {
  BY_HANDLE_FILE_INFORMATION info{};
  ::GetFileInformationByHandle(entry.get(), &info);
  return (info.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) ==
         FILE_ATTRIBUTE_DIRECTORY;
}

bool has_entry(const std::string& path) {
  return ::GetFileAttributesW(native_path(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

// Cleans up after an interrupted swap: restores the old file, or discards it if the new one is in
// place. The caller holds a SwapLock.
DWORD recover_swap(const std::string& path) {
  const std::string old_path = path + std::string(kOldFileSuffix);
  if (!has_entry(old_path)) return ERROR_SUCCESS;
  const Opened old = open_to_move(old_path);
  if (!old.handle) return means_absent(old.error) ? ERROR_SUCCESS : old.error;
  const DWORD code = move_to(old.handle, path);
  return means_exists(code) ? discard(old.handle, old_path) : code;
}

// Replaces `path` with `file`. The caller holds a SwapLock. ERROR_SHARING_VIOLATION means that
// another try may succeed.
DWORD swap_in(const Handle& file, const std::string& path) {
  if (const DWORD code = recover_swap(path)) return code;
  const std::string old_path = path + std::string(kOldFileSuffix);
  const Opened old = open_without_retry(native_path(path), DELETE, FILE_FLAG_OPEN_REPARSE_POINT);
  if (!old.handle)
    return means_absent(old.error) ? move_to(file, path, kReplaceOrDelete) : old.error;
  if (const DWORD code = move_to(old.handle, old_path)) return code;
  if (const DWORD code = move_to(file, path)) {
    recover_swap(path);
    // Another machine has put the old file back.
    return means_exists(code) ? ERROR_SHARING_VIOLATION : code;
  }
  discard(old.handle, old_path);
  return ERROR_SUCCESS;
}

DWORD move_over(const Handle& file, const std::string& path) {
  DWORD code = move_to(file, path, kReplaceOrDelete | kPosixSemantics | kReplaceIfReadOnly);
  const bool posix = !means_unsupported(code);
  if (!posix) code = move_to(file, path, kReplaceOrDelete);
  if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) return code;
  // The file is in use, or it is forbidden. Opening it tells which.
  if (!posix || needs_swaps(path)) {
    const SwapLock only_this(SwapLock::Of::name, path);
    return swap_in(file, path);
  }
  const Opened old = open_without_retry(native_path(path), DELETE, FILE_FLAG_OPEN_REPARSE_POINT);
  return old.handle || means_absent(old.error) ? ERROR_SHARING_VIOLATION : old.error;
}

}  // namespace

SwapLock::SwapLock(Of scope, const std::string& path) {
  if (!needs_swaps(path)) return;
  const auto& all = per_process<SwapMutexes>().all;
  const std::size_t own = fingerprint(folded(path.substr(path.find_last_of(R"(/\)") + 1)));
  held_.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (scope == Of::name && i != own % all.size()) continue;
    const DWORD result = ::WaitForSingleObject(all[i].get(), kSwapTimeoutMs);
    if (result == WAIT_OBJECT_0 || result == WAIT_ABANDONED) held_.push_back(all[i].get());
  }
}

SwapLock::~SwapLock() {
  for (const HANDLE mutex : held_) ::ReleaseMutex(mutex);
}

Opened open_existing(const std::string& path, DWORD access, DWORD flags) {
  const std::wstring native = native_path(path);
  Opened opened = open_native(native, access, flags);
  // It may have been replaced just now.
  if (opened.error == ERROR_DELETE_PENDING) opened = open_native(native, access, flags);
  if (opened.error != ERROR_FILE_NOT_FOUND || !needs_swaps(path)) return opened;
  const SwapLock pause(SwapLock::Of::name, path);
  if (recover_swap(path) != ERROR_SUCCESS) {
    // A reader who may not move the old file back can still read it.
    Opened old = open_native(native_path(path + std::string(kOldFileSuffix)), access, flags);
    if (!means_absent(old.error)) return old;
  }
  return open_native(native, access, flags);
}

std::optional<std::string> listed_name(const std::string& folder, std::string name) {
  if (name.ends_with(kTombstoneSuffix)) {
    ::DeleteFileW(native_path(folder + '/' + name).c_str());
    return std::nullopt;
  }
  if (!name.ends_with(kOldFileSuffix) || !needs_swaps(folder)) return name;
  name.resize(name.size() - kOldFileSuffix.size());
  return has_entry(folder + '/' + name) ? std::nullopt : std::optional(std::move(name));
}

Renamed rename(const std::string& from, const std::string& to, bool replace) {
  const Opened file = open_to_move(from);
  if (!file.handle) fail_with(file.error, to, "write");
  const DWORD code = retry_while_in_use([&] {
    if (replace) return move_over(file.handle, to);
    const SwapLock pause(SwapLock::Of::name, to);
    if (needs_swaps(to)) recover_swap(to);
    return move_to(file.handle, to);
  });
  if (code == ERROR_SUCCESS) return Renamed::done;
  if (means_exists(code) && !replace) return Renamed::target_exists;
  if (code == ERROR_PATH_NOT_FOUND || code == ERROR_FILE_NOT_FOUND) return Renamed::no_folder;
  fail_with(code, to, "write");
}

void remove_file(const std::string& path) {
  // Otherwise the old file of an interrupted swap would be restored later.
  if (needs_swaps(path)) {
    const SwapLock pause(SwapLock::Of::name, path);
    recover_swap(path);
  }
  const Opened file = open_to_move(path);
  DWORD code = file.error;
  if (file.handle) code = is_real_folder(file.handle) ? kIsAFolder : discard(file.handle, path);
  if (code != ERROR_SUCCESS && !means_absent(code)) fail_with(code, path, "remove");
}

void remove_folder(const std::string& path) {
  const Opened folder = open_to_move(path);
  DWORD code = folder.error;
  if (folder.handle && is_real_folder(folder.handle)) {
    code = delete_immediately(folder.handle);
    if (means_unsupported(code)) code = delete_on_close(folder.handle);
  }
  // A folder that is some program's working folder cannot be removed, and an empty one harms no
  // reader.
  if (code == ERROR_DIR_NOT_EMPTY || code == ERROR_SHARING_VIOLATION) return;
  if (code != ERROR_SUCCESS && !means_absent(code)) fail_with(code, path, "remove");
}

}  // namespace headrace::os
