#pragma once

#include <memory>

#include "codec/decompressor.h"

namespace headrace {

// For deflate streams without a wrapper, as in zip archives.
std::unique_ptr<Decompressor> raw_deflate_decompressor();
// What it keeps in a workspace.
std::size_t raw_deflate_memory();

}  // namespace headrace
