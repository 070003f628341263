#pragma once

#include <string>

#include "tools/preview/painter.h"

namespace headrace::previewing {

std::string to_png(const Picture& picture);

// Refuses a path that is no PNG's, cannot be written, or is the file that `source` lies in.
void check_png_path(const std::string& path, const Location& source);
// Readers see the old file or the new one.
void write_png(const std::string& path, const std::string& png, bool sync);

}  // namespace headrace::previewing
