// Finding out what is at a path or behind a handle.
#pragma once

#include <string>

#include "base/os/os.h"
#include "base/os/windows/api.h"

namespace headrace::os {

// Without `device` and `number`.
FileStatus to_status(DWORD attributes, std::uint64_t size, std::uint64_t modified);
FileStatus status_of(HANDLE handle, const std::string& path);
// For a path that was not found. Throws if the reason is a broken link, because a link to a
// disconnected disk must not be mistaken for an absent file.
void refuse_broken_link(const std::string& path);

}  // namespace headrace::os
