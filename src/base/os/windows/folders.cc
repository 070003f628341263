// Folders, and the file systems that hold them.
#include <limits>
#include <vector>

#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "base/os/windows/rename.h"
#include "base/os/windows/status.h"

namespace headrace::os {
namespace {

std::uint64_t joined(DWORD high, DWORD low) { return std::uint64_t{high} << 32 | low; }

// A folder's entries, taken in batches between swaps.
class Listing {
 public:
  struct Item {
    std::string name;
    bool is_link = false;
    FileStatus status;
  };

  explicit Listing(const std::string& path) : path_(path) {}
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;
  ~Listing() {
    if (search_ != INVALID_HANDLE_VALUE) ::FindClose(search_);
  }

  // Empty at the end.
  std::vector<Item> next_batch() {
    std::vector<Item> batch;
    if (ended_) return batch;
    const SwapLock pause(SwapLock::Of::folder, path_);
    while (batch.size() < kBatch && step()) {
      auto name = listed_name(path_, to_utf8(found_.cFileName));
      if (!name || *name == "." || *name == "..") continue;
      // Other reparse points, such as OneDrive's, are files and folders like any other.
      const bool is_link =
          (found_.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
          (found_.dwReserved0 == 0 || IsReparseTagNameSurrogate(found_.dwReserved0));
      batch.push_back(
          {std::move(*name), is_link,
           to_status(found_.dwFileAttributes, joined(found_.nFileSizeHigh, found_.nFileSizeLow),
                     joined(found_.ftLastWriteTime.dwHighDateTime,
                            found_.ftLastWriteTime.dwLowDateTime))});
    }
    return batch;
  }

 private:
  // A larger batch takes the SwapLock less often, but keeps swaps waiting for longer.
  static constexpr std::size_t kBatch = 256;

  bool step() {
    const bool first = search_ == INVALID_HANDLE_VALUE;
    const std::wstring pattern = first ? native_path(path_ + "/*") : std::wstring();
    found_.dwReserved0 = 0;
    if (first) {
      search_ = ::FindFirstFileExW(pattern.c_str(), FindExInfoBasic, &found_, FindExSearchNameMatch,
                                   nullptr, FIND_FIRST_EX_LARGE_FETCH);
    }
    const DWORD code =
        error_of(first ? search_ != INVALID_HANDLE_VALUE : ::FindNextFileW(search_, &found_));
    if (code == ERROR_SUCCESS) return true;
    ended_ = true;
    if (code == ERROR_NO_MORE_FILES) return false;
    const auto there = status(path_);
    if (there && there->type == FileType::folder && !means_absent(code))
      fail_with(code, path_, "list");
    if (!there) refuse_broken_link(path_);
    return false;
  }

  const std::string& path_;
  HANDLE search_ = INVALID_HANDLE_VALUE;
  WIN32_FIND_DATAW found_{};
  bool ended_ = false;
};

DWORD make_folder(const std::string& path) {
  const std::wstring native = native_path(path);
  return error_of(::CreateDirectoryW(native.c_str(), nullptr));
}

bool has_attributes(const std::string& path, DWORD wanted) {
  const DWORD found = ::GetFileAttributesW(native_path(path).c_str());
  return found != INVALID_FILE_ATTRIBUTES && (found & wanted) == wanted;
}

}  // namespace

void list_folder(const std::string& path, bool /*with_status*/,
                 FunctionRef<bool(const FolderEntry&)> visit) {
  Listing listing(path);
  for (auto batch = listing.next_batch(); !batch.empty(); batch = listing.next_batch()) {
    for (Listing::Item& item : batch) {
      if (item.is_link) {
        const Opened target =
            open_native(native_path(path + '/' + item.name), FILE_READ_ATTRIBUTES);
        item.status = target.handle ? status_of(target.handle.get(), path) : FileStatus();
      }
      if (!visit({item.name, item.is_link, item.status})) return;
    }
  }
}

void make_folders(const std::string& path, bool /*owner_only*/) {
  const DWORD code = retry_while_in_use([&]() -> DWORD {
    DWORD result = make_folder(path);
    if (result == ERROR_PATH_NOT_FOUND && !parent(path).empty()) {
      make_folders(parent(path));
      result = make_folder(path);
    }
    if (result == ERROR_SUCCESS) return result;
    // A root that is there gives ERROR_ACCESS_DENIED.
    const Opened there = open_native(native_path(path), FILE_READ_ATTRIBUTES);
    if (there.handle)
      return status_of(there.handle.get(), path).type == FileType::folder ? ERROR_SUCCESS : result;
    // Another process is removing it, or has just done so. A link to nothing would still be there.
    const bool leaving = there.error == ERROR_DELETE_PENDING ||
                         (result == ERROR_ALREADY_EXISTS && !has_attributes(path, 0));
    return leaving ? ERROR_SHARING_VIOLATION : result;
  });
  if (code != ERROR_SUCCESS) fail_with(code, path, "create the folder");
}

// Flushing a whole volume needs administrator rights.
bool sync_file_system(const std::string& /*path*/) { return false; }

FileSystem file_system(const std::string& path) {
  std::string folder = absolute(path);
  while (!has_attributes(folder, FILE_ATTRIBUTE_DIRECTORY) && !parent(folder).empty())
    folder = parent(folder);
  const std::wstring native = native_path(folder + '/');
  FileSystem result{.free_bytes = std::numeric_limits<std::uint64_t>::max()};
  if (ULARGE_INTEGER free_space{};
      ::GetDiskFreeSpaceExW(native.c_str(), &free_space, nullptr, nullptr))
    result.free_bytes = free_space.QuadPart;
  std::wstring volume(native.size() + MAX_PATH, L'\0');
  if (::GetVolumePathNameW(native.c_str(), volume.data(), static_cast<DWORD>(volume.size()))) {
    result.in_memory = ::GetDriveTypeW(volume.c_str()) == DRIVE_RAMDISK;
    result.networked = is_remote(volume);
  }
  return result;
}

bool can_write_in(const std::string& folder) {
  if (folder.empty() || !has_attributes(folder, FILE_ATTRIBUTE_DIRECTORY)) return false;
  const DWORD code =
      open_without_retry(native_path(folder), FILE_ADD_FILE, FILE_FLAG_BACKUP_SEMANTICS).error;
  return code == ERROR_SUCCESS || code == ERROR_SHARING_VIOLATION;
}

bool can_list(const std::string& folder) {
  return open_without_retry(native_path(folder), FILE_LIST_DIRECTORY, FILE_FLAG_BACKUP_SEMANTICS)
             .error != ERROR_ACCESS_DENIED;
}

}  // namespace headrace::os
