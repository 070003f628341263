#include "codec/zstd_context.h"

#define ZSTD_STATIC_LINKING_ONLY  // For the size estimates, which shared builds export too.
#include <zstd.h>

#include <memory>
#include <new>

namespace headrace {
namespace {

template <typename T, T* (*create)(), std::size_t (*destroy)(T*)>
struct Owned {
  Owned() {
    if (!pointer) throw std::bad_alloc();
  }
  std::unique_ptr<T, std::size_t (*)(T*)> pointer{create(), destroy};
};

}  // namespace

std::size_t zstd_compressor_memory(int level, std::size_t size) {
  return ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, size, 0));
}

ZSTD_CCtx* zstd_compression_context(Workspace& workspace) {
  return workspace.context<Owned<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>>().pointer.get();
}

ZSTD_DCtx* zstd_decompression_context(Workspace& workspace) {
  return workspace.context<Owned<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>>().pointer.get();
}

}  // namespace headrace
