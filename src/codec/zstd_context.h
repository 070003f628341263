// Zstandard's contexts, for the zstd codec and for the zstd streams inside blosc frames.
#pragma once

#include <cstddef>

#include "codec/workspace.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace headrace {

// A round bound on a decompression context, without the window that streaming adds.
inline constexpr std::size_t kZstdDecompressorMemory = 192 * kKiB;
std::size_t zstd_compressor_memory(int level, std::size_t size);

// The workspace's contexts. The caller must charge their memory with Workspace::reserve().
ZSTD_CCtx_s* zstd_compression_context(Workspace& workspace);
ZSTD_DCtx_s* zstd_decompression_context(Workspace& workspace);

}  // namespace headrace
