#include "codec/blosc_writer.h"

#include <blosc.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "codec/zstd_context.h"

namespace headrace {
namespace {

using Shuffle = BloscSettings::Shuffle;
using Use = Workspace::Use;

// Larger blocks compress better, but a partial read must decode a whole one.
constexpr std::size_t kMaxAutomaticBlock = 1 * kMiB;
// The size of a block's offset in the table, and of the size in front of a stream.
constexpr std::size_t kPrefix = sizeof(std::uint32_t);

template <std::size_t kPlanes>
void interleave_planes(std::byte* __restrict out, const std::byte* __restrict in,
                       std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < kPlanes; ++k) out[i * kPlanes + k] = in[k * count + i];
  }
}

std::size_t write_uncompressed(BloscHeader header, Bytes in, std::size_t planes, MutableBytes out) {
  header.flags |= BloscHeader::kUncompressed;
  header.frame_size = BloscHeader::kSize + in.size();
  header.write(out.data());
  constexpr std::array kByPlanes = {interleave_planes<1>, interleave_planes<2>,
                                    interleave_planes<4>, interleave_planes<8>,
                                    interleave_planes<16>};
  kByPlanes[std::countr_zero(planes)](&out[BloscHeader::kSize], in.data(), in.size() / planes);
  return header.frame_size;
}

}  // namespace

std::size_t BloscWriter::max_encoded(std::size_t size) { return size + BloscHeader::kSize; }

bool BloscWriter::compresses_itself() const {
  return (settings_.compressor == "lz4" || settings_.compressor == "zstd") &&
         settings_.shuffle != Shuffle::bit && settings_.level > 0;
}

bool BloscWriter::takes_planes(std::size_t value_size) const {
  return compresses_itself() && settings_.shuffle == Shuffle::byte && value_size > 1 &&
         value_size == settings_.value_size && value_size <= BloscHeader::kMaxStreams &&
         std::has_single_bit(value_size);
}

// This mapping of the level is c-blosc's, as is that to lz4's acceleration in write_stream().
int BloscWriter::zstd_level() const {
  return settings_.level < 9 ? 2 * settings_.level - 1 : ZSTD_maxCLevel();
}

std::size_t BloscWriter::largest_block(std::size_t size) const {
  return std::min(size, std::max(settings_.block_size, kMaxAutomaticBlock));
}

std::size_t BloscWriter::memory(std::size_t size) const {
  const std::size_t block = largest_block(size);
  const std::size_t context = settings_.compressor == "zstd"
                                  ? zstd_compressor_memory(std::max(zstd_level(), 1), block)
                                  : 512 * kKiB;
  return context + 2 * Buffer::footprint(block);
}

BloscHeader BloscWriter::header_for(std::size_t size) const {
  const auto compressor =
      settings_.compressor == "lz4" ? BloscHeader::Compressor::lz4 : BloscHeader::Compressor::zstd;
  BloscHeader header = {.value_size = settings_.value_size, .size = size};
  header.flags =
      static_cast<std::uint8_t>(static_cast<int>(compressor) << BloscHeader::kCompressorShift);
  header.flags |=
      settings_.shuffle == Shuffle::byte ? BloscHeader::kByteShuffle : BloscHeader::kOneStream;
  // A stream of 128 KiB is one zstd block, and stays in the second-level cache.
  const std::size_t stream = settings_.level <= 5 ? 128 * kKiB : 256 * kKiB;
  const std::size_t wanted = settings_.block_size > 0
                                 ? std::max(settings_.block_size, BloscHeader::kMinStreamSize)
                                 : std::min(stream * header.value_size, kMaxAutomaticBlock);
  header.block_size = std::min({wanted, size, std::size_t{BLOSC_MAX_BLOCKSIZE}});
  if (header.block_size > header.value_size)
    header.block_size -= header.block_size % header.value_size;
  // Readers that rely on this flag alone, as c-blosc2 does, must arrive at the same number of
  // streams.
  if (header.streams(header.block_size) == 1) header.flags |= BloscHeader::kOneStream;
  return header;
}

std::size_t BloscWriter::encode(Bytes in, bool split, MutableBytes out,
                                Workspace& workspace) const {
  const bool needs_shuffle = settings_.shuffle == Shuffle::byte && settings_.value_size > 1;
  const std::size_t block_memory = Buffer::footprint(largest_block(in.size()));
  if (!compresses_itself() || needs_shuffle != split) {
    workspace.reserve(Use::compressor, memory(in.size()));
    return encode_with_library(in, out);
  }
  workspace.reserve(Use::compressor, memory(in.size()) - 2 * block_memory);
  BloscHeader header = header_for(in.size());
  const std::size_t planes = split ? header.value_size : 1;
  const std::size_t plane_size = in.size() / planes;
  const std::size_t capacity = max_encoded(in.size());
  std::size_t used = header.table_end();
  for (std::size_t block = 0; block < header.blocks(); ++block) {
    workspace.call().check();
    const std::size_t size = header.size_of(block);
    const std::size_t streams = header.streams(size);
    const std::size_t length = size / planes;
    const auto plane = [&](std::size_t k) {
      return in.subspan(k * plane_size + block * header.block_size / planes, length);
    };
    if (used > capacity || in.size() < BloscHeader::kMinStreamSize)
      return write_uncompressed(header, in, planes, out);
    store(&out[BloscHeader::kSize + block * kPrefix], static_cast<std::uint32_t>(used));
    for (std::size_t stream = 0; stream < streams; ++stream) {
      Bytes data = plane(stream);
      if (streams < planes) {
        // The block is a single stream, so its planes must be made contiguous.
        const MutableBytes joined = workspace.buffer(Use::block, size);
        for (std::size_t k = 0; k < planes; ++k)
          std::memcpy(&joined[k * length], plane(k).data(), length);
        data = joined;
      }
      const std::size_t written = write_stream(data, out.subspan(used, capacity - used), workspace);
      if (written == 0) return write_uncompressed(header, in, planes, out);
      used += written;
    }
  }
  header.frame_size = used;
  header.write(out.data());
  return used;
}

std::size_t BloscWriter::write_stream(Bytes in, MutableBytes out, Workspace& workspace) const {
  if (out.size() <= kPrefix) return 0;
  const MutableBytes body = out.subspan(kPrefix);
  // A size equal to the input's marks a stream that is stored as it is.
  const std::size_t capacity = std::min(body.size(), in.size() - 1);
  std::size_t size = 0;
  if (settings_.compressor == "lz4") {
    size = static_cast<std::size_t>(LZ4_compress_fast(
        reinterpret_cast<const char*>(in.data()), reinterpret_cast<char*>(body.data()),
        static_cast<int>(in.size()), static_cast<int>(capacity), 10 - settings_.level));
  } else {
    ZSTD_CCtx* const context = zstd_compression_context(workspace);
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, zstd_level());
    // For inputs this small, the middle levels look for matches of four bytes. In a plane of noisy
    // low bytes those are chance: following them took four times as long, for a larger result.
    if (settings_.level >= 3 && settings_.level <= 6 && takes_planes(settings_.value_size)) {
      ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 5);
    }
    size = ZSTD_compress2(context, body.data(), capacity, in.data(), in.size());
    if (ZSTD_isError(size) != 0) size = 0;
  }
  if (size == 0) {
    if (body.size() < in.size()) return 0;
    std::memcpy(body.data(), in.data(), in.size());
    size = in.size();
  }
  store(out.data(), static_cast<std::uint32_t>(size));
  return kPrefix + size;
}

std::size_t BloscWriter::encode_with_library(Bytes in, MutableBytes out) const {
  if (blosc_compname_to_compcode(settings_.compressor.c_str()) < 0) {
    fail(ErrorKind::unsupported, "this build of c-blosc lacks {}", settings_.compressor);
  }
  const int size =
      blosc_compress_ctx(settings_.level, static_cast<int>(settings_.shuffle), settings_.value_size,
                         in.size(), in.data(), out.data(), max_encoded(in.size()),
                         settings_.compressor.c_str(), settings_.block_size, 1);
  if (size <= 0) fail(ErrorKind::memory, "c-blosc failed to compress {} bytes", in.size());
  return static_cast<std::size_t>(size);
}

}  // namespace headrace
