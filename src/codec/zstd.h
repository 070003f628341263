#pragma once

#include <memory>

#include "codec/decompressor.h"

namespace headrace {

std::unique_ptr<Decompressor> zstd_decompressor();

}  // namespace headrace
