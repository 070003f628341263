// Zstandard's contexts, for the zstd codec and for the zstd streams inside blosc frames.
#pragma once

#include <cstddef>

#include "codec/workspace.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace headrace {

inline constexpr std::size_t kZstdDecompressorMemory = 192 * kKiB;
std::size_t zstd_compressor_memory(int level, std::size_t size);

// The caller reserves their memory.
ZSTD_CCtx_s* zstd_compression_context(Workspace& workspace);
ZSTD_DCtx_s* zstd_decompression_context(Workspace& workspace);

}  // namespace headrace
