#include "codec/blosc_reader.h"

#include <blosc.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "codec/raw.h"
#include "codec/zstd_context.h"

namespace headrace {
namespace {

using Compressor = BloscHeader::Compressor;
using Use = Workspace::Use;

[[noreturn]] void fail_block() {
  fail(ErrorKind::damaged, "has a blosc block that does not decompress");
}

bool decompress(Compressor compressor, Bytes in, MutableBytes out, Workspace& workspace) {
  if (compressor == Compressor::lz4) {
    const int size = static_cast<int>(out.size());
    return LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                               reinterpret_cast<char*>(out.data()), static_cast<int>(in.size()),
                               size) == size;
  }
  workspace.reserve(Use::decompressor, kZstdDecompressorMemory);
  return ZSTD_decompressDCtx(zstd_decompression_context(workspace), out.data(), out.size(),
                             in.data(), in.size()) == out.size();
}

}  // namespace

BloscReader::BloscReader(const Input& input, std::size_t size, Workspace& workspace)
    : input_(input),
      workspace_(workspace),
      header_(BloscHeader::parse(
          input.view({0, std::min<std::uint64_t>(BloscHeader::kSize, input.size())}, workspace),
          input.size())) {
  if (header_.size != size) fail_decoded_size(header_.size, size);
}

void BloscReader::ranges(const WantedRanges& wanted, RangeVisitor visit) {
  if (header_.has(BloscHeader::kUncompressed)) {
    for_each_raw_run(wanted,
                     [&](ByteRange run) { visit({BloscHeader::kSize + run.offset, run.size}); });
  } else {
    for_each_block(wanted, [&](std::size_t /*block*/, ByteRange stored) { visit(stored); });
  }
}

void BloscReader::scan(const WantedRanges& wanted, PieceVisitor visit) {
  if (header_.has(BloscHeader::kUncompressed)) {
    return ranges(wanted, [&](ByteRange run) {
      visit({.offset = run.offset - BloscHeader::kSize,
             .size = run.size,
             .planes = {input_.view(run, workspace_).data()}});
    });
  }
  const bool shuffled = header_.has(BloscHeader::kByteShuffle) && header_.value_size > 1;
  const bool lz4_or_zstd =
      header_.compressor() == Compressor::lz4 || header_.compressor() == Compressor::zstd;
  const bool planes_accepted = wanted.accepts_planes && header_.value_size == wanted.value_size &&
                               wanted.value_size <= BloscHeader::kMaxStreams;
  const bool decodes_itself =
      lz4_or_zstd && !header_.has(BloscHeader::kBitShuffle) && (!shuffled || planes_accepted);
  for_each_block(wanted, [&](std::size_t block, ByteRange range) {
    workspace_.call().check();
    Piece piece = {.offset = block * header_.block_size,
                   .size = header_.size_of(block),
                   .planes = {},
                   .split = decodes_itself && shuffled};
    const Bytes stored = input_.view(range, workspace_);
    if (decodes_itself) {
      decode_streams(stored, piece);
    } else {
      decode_with_library(stored, piece);
    }
    visit(piece);
  });
}

void BloscReader::for_each_block(const WantedRanges& wanted,
                                 FunctionRef<void(std::size_t, ByteRange)> visit) {
  const std::size_t count = header_.blocks();
  const std::size_t table_size = count * sizeof(std::uint32_t);
  std::byte* const tables = workspace_.buffer(Use::table, 2 * table_size).data();
  std::memcpy(tables, input_.view({BloscHeader::kSize, table_size}, workspace_).data(), table_size);
  // A block ends where the next one in the frame begins.
  const std::span starts(reinterpret_cast<std::uint32_t*>(tables), count);
  std::span sorted = starts;
  if (!std::ranges::is_sorted(starts)) {
    sorted = {starts.data() + count, count};
    std::ranges::partial_sort_copy(starts, sorted);
  }
  if (sorted.front() < header_.table_end() || sorted.back() >= header_.frame_size) {
    fail(ErrorKind::damaged, "has a blosc block that lies outside its frame");
  }
  for (std::size_t offset = wanted.next(0); offset < wanted.end;) {
    const std::size_t block = offset / header_.block_size;
    const auto after = std::ranges::upper_bound(sorted, starts[block]);
    const std::size_t end = after == sorted.end() ? header_.frame_size : *after;
    visit(block, {starts[block], end - starts[block]});
    offset = wanted.next((block + 1) * header_.block_size);
  }
}

void BloscReader::decode_streams(Bytes stored, Piece& piece) {
  const std::size_t streams = header_.streams(piece.size);
  const std::size_t length = piece.size / streams;
  if (length * streams != piece.size) fail_block();
  const MutableBytes out = workspace_.buffer(Use::piece, piece.size);
  // An uncompressed stream can be used in place, unless it must be contiguous with the others.
  const bool in_place = piece.split || streams == 1;
  for (std::size_t stream = 0; stream < streams; ++stream) {
    if (stored.size() < sizeof(std::uint32_t)) fail_block();
    const std::size_t size = load<std::uint32_t>(stored.data());
    stored = stored.subspan(sizeof(std::uint32_t));
    if (size > stored.size() || size > BLOSC_MAX_BUFFERSIZE) fail_block();
    const MutableBytes target = out.subspan(stream * length, length);
    piece.planes[stream] = size == length && in_place ? stored.data() : target.data();
    if (size != length) {
      if (!decompress(header_.compressor(), stored.first(size), target, workspace_)) fail_block();
    } else if (!in_place) {
      std::memcpy(target.data(), stored.data(), length);
    }
    stored = stored.subspan(size);
  }
  // If a shuffled block has only one stream, its planes follow one another in that.
  for (std::size_t k = streams; piece.split && k < header_.value_size; ++k) {
    piece.planes[k] = piece.planes[0] + k * (piece.size / header_.value_size);
  }
}

void BloscReader::decode_with_library(Bytes stored, Piece& piece) {
  // c-blosc takes only whole frames, so the block gets a frame of its own.
  BloscHeader single = header_;
  if (header_.streams(piece.size) == 1) single.flags |= BloscHeader::kOneStream;
  single.size = single.block_size = piece.size;
  single.frame_size = single.table_end() + stored.size();
  if (piece.size % header_.streams(piece.size) != 0) fail_block();
  const MutableBytes frame = workspace_.buffer(Use::block, single.frame_size);
  single.write(frame.data());
  store(&frame[BloscHeader::kSize], static_cast<std::uint32_t>(single.table_end()));
  std::memcpy(&frame[single.table_end()], stored.data(), stored.size());
  const MutableBytes out = workspace_.buffer(Use::piece, piece.size);
  decode_blosc_frame(frame, single, out, workspace_);
  piece.planes[0] = out.data();
}

void decode_blosc_frame(Bytes frame, const BloscHeader& header, MutableBytes out,
                        Workspace& workspace) {
  if (header.compressor() == Compressor::snappy && blosc_compname_to_compcode("snappy") < 0) {
    fail(ErrorKind::unsupported, "needs snappy, which this build of c-blosc lacks");
  }
  workspace.reserve(Use::decompressor, blosc_library_memory(header.block_size));
  if (blosc_decompress_ctx(frame.data(), out.data(), out.size(), 1) !=
      static_cast<int>(out.size())) {
    fail_block();
  }
}

std::size_t blosc_library_memory(std::size_t block_size) {
  return 2 * block_size + 2 * kZstdDecompressorMemory;
}

}  // namespace headrace
