#pragma once

#include <string>

#include "runtime/call.h"

namespace headrace {

// The folder for the call's temporary files. It is the one that the user named, or else the first
// of `preferred`, $TMPDIR, /var/tmp, /tmp and the working folder that is writable and on a disk.
std::string scratch_folder(const Call& call, const std::string& preferred = {});

}  // namespace headrace
