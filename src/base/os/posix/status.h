// Finding out what is at a path.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/os/os.h"

namespace headrace::os {

FileStatus to_status(const struct stat& raw);
// For a path that was not found. Throws if the reason is a broken link, because a link to an
// unmounted disk must not be mistaken for an absent file.
void refuse_broken_link(std::string path);

}  // namespace headrace::os
