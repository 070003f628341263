#include "codec/stream.h"

#include <algorithm>

#include "base/fail.h"
#include "base/input_limits.h"

namespace headrace {
namespace {

// Chunks of one array are alike, so only the first few are decoded more than once.
struct LastBufferSize {
  std::size_t size = 16 * kKiB;
};

StreamLimits limits_for_chunk(std::size_t size) {
  // The highest levels ask for windows of 64 MiB (xz) and 128 MiB (zstd), however small the chunk
  // is.
  return {.size = size, .window = std::max<std::uint64_t>(256 * kMiB, 2 * size)};
}

}  // namespace

Bytes decode_into_growing_buffer(Bytes in, std::size_t capacity, std::size_t likely,
                                 Workspace::Use use, Workspace& workspace, DecodeAttempt attempt) {
  std::size_t& last = workspace.context<LastBufferSize>().size;
  std::size_t buffer_size = capacity;
  if (capacity == kMaxStringChunkSize)
    buffer_size = likely != 0 ? likely : std::max(last, 2 * in.size());
  for (;; buffer_size = Buffer::footprint(2 * buffer_size)) {
    buffer_size = std::min(buffer_size, capacity);
    const MutableBytes out = workspace.buffer(use, buffer_size);
    if (const auto size = attempt(out)) {
      if (buffer_size < capacity) last = std::max(last, buffer_size);
      return out.first(*size);
    }
    if (buffer_size == capacity) fail_too_large(capacity);
  }
}

void scan_stream(const Input& input, const WantedRanges& wanted, std::size_t slice, StreamStep step,
                 PieceVisitor visit, Workspace& workspace) {
  const MutableBytes piece =
      workspace.buffer(Workspace::Use::piece,
                       std::max(slice / wanted.value_size, std::size_t{1}) * wanted.value_size);
  std::uint64_t read = 0;
  std::size_t decoded = 0;
  Bytes in;
  for (bool ended = false; !ended;) {
    workspace.call().check();
    MutableBytes out = piece;
    while (!out.empty() && !ended) {
      if (in.empty() && read < input.size()) {
        in = input.view({read, std::min<std::uint64_t>(slice, input.size() - read)}, workspace);
        read += in.size();
      }
      const std::size_t before = in.size() + out.size();
      const bool complete = step(in, out);
      if (!complete && in.size() + out.size() == before) fail_ends_early();
      ended = complete && in.empty() && read == input.size();
    }
    const std::size_t size = piece.size() - out.size();
    if (decoded + size > wanted.size) fail_too_large(wanted.size);
    if (ended && decoded + size < wanted.size) fail_decoded_size(decoded + size, wanted.size);
    if (size > 0) visit({.offset = decoded, .size = size, .planes = {piece.data()}});
    decoded += size;
  }
}

void fail_ends_early() {
  fail(ErrorKind::damaged, "the compressed stream ends early (truncated upload?)");
}

Bytes StreamCodec::decode(Bytes in, std::size_t capacity, Workspace::Use use,
                          Workspace& workspace) const {
  return decode_into_growing_buffer(in, capacity, 0, use, workspace, [&](MutableBytes out) {
    return decode_in_steps(in, out, workspace);
  });
}

void StreamCodec::scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                       Workspace& workspace) const {
  if (wanted.size <= kMaxUnslicedChunk) return Codec::scan(input, wanted, visit, workspace);
  StreamDecoder decoder(decompressor(), limits_for_chunk(wanted.size), workspace);
  const auto step = [&](Bytes& in, MutableBytes& out) { return decoder.step(in, out); };
  scan_stream(input, wanted, kSlice, step, visit, workspace);
}

StreamCodec::Buffers StreamCodec::buffers(std::size_t size) const {
  return size > kMaxUnslicedChunk ? Buffers{kSlice, kSlice} : BufferedCodec::buffers(size);
}

std::optional<std::size_t> StreamCodec::decode_in_steps(Bytes in, MutableBytes out,
                                                        Workspace& workspace) const {
  StreamDecoder decoder(decompressor(), limits_for_chunk(out.size()), workspace);
  // Once `out` is full, decoding into this byte shows whether the stream ends or has more data.
  std::byte spare{};
  for (std::size_t size = 0; size <= out.size();) {
    workspace.call().check();
    const Bytes source = in.first(std::min(in.size(), kSlice));
    const MutableBytes target = size < out.size()
                                    ? out.subspan(size, std::min(out.size() - size, kSlice))
                                    : MutableBytes(&spare, 1);
    Bytes unread = source;
    MutableBytes unfilled = target;
    const bool complete = decoder.step(unread, unfilled);
    if (!complete && unread.size() == source.size() && unfilled.size() == target.size()) {
      fail_ends_early();
    }
    in = in.subspan(source.size() - unread.size());
    size += target.size() - unfilled.size();
    if (complete && in.empty() && size <= out.size()) return size;
  }
  return std::nullopt;
}

}  // namespace headrace
