// Renaming and removing files that are open, as POSIX allows.
//
// NTFS has done that itself since Windows 10 1809. On exFAT, on shares and under Wine 8, an open
// file can be renamed but not replaced, and one that is removed keeps its name until it is closed.
// There, NAME is replaced by a *swap*: it moves to NAME.headrace-old, the new file takes its place,
// and the old one is removed under a name for *litter*. A mutex hides the gap from this user's
// other threads and processes, and whoever finds a swap that was cut short undoes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/windows/api.h"

namespace headrace::os {

// Keeps swaps from running while it lives. It does nothing where none are needed.
class NoSwaps {
 public:
  enum class Of { name, folder };
  NoSwaps(Of scope, const std::string& path);
  NoSwaps(const NoSwaps&) = delete;
  NoSwaps& operator=(const NoSwaps&) = delete;
  ~NoSwaps();

 private:
  std::vector<HANDLE> held_;
};

// As open_native(), but it does not take a swap's gap for an absence.
Opened open_existing(const std::string& path, DWORD access,
                     DWORD flags = FILE_FLAG_BACKUP_SEMANTICS);

// What a listing is to call an entry of `folder`. Empty for litter, which it tries to remove.
std::optional<std::string> listed_name(const std::string& folder, std::string name);

}  // namespace headrace::os
