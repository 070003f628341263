// Renaming and removing files that are open, as POSIX allows.
//
// NTFS has supported that since Windows 10 1809. On exFAT, on shares and under Wine 8, an open file
// can be renamed but not replaced, and a removed file keeps its name until it is closed. There,
// NAME is replaced by a *swap*: it moves to NAME.headrace-old, the new file takes its place, and
// the old one is renamed to a random *tombstone* name and deleted on close. A mutex hides the
// moment in which NAME is missing from this user's other threads and processes. Whoever finds an
// interrupted swap undoes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/windows/api.h"

namespace headrace::os {

// Blocks swaps of one name, or of all names in a folder, while it lives. It does nothing on a
// volume that needs no swaps.
class SwapLock {
 public:
  enum class Of { name, folder };
  SwapLock(Of scope, const std::string& path);
  SwapLock(const SwapLock&) = delete;
  SwapLock& operator=(const SwapLock&) = delete;
  ~SwapLock();

 private:
  std::vector<HANDLE> held_;
};

// As open_native(), but a file that is in the middle of a swap is not reported as absent.
Opened open_existing(const std::string& path, DWORD access,
                     DWORD flags = FILE_FLAG_BACKUP_SEMANTICS);

// The name under which a listing shows an entry of `folder`. Empty for an entry to hide, such as a
// tombstone, which it also tries to remove.
std::optional<std::string> listed_name(const std::string& folder, std::string name);

}  // namespace headrace::os
