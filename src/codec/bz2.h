#pragma once

#include <memory>

#include "codec/decompressor.h"

namespace headrace {

std::unique_ptr<Decompressor> bz2_decompressor();

}  // namespace headrace
