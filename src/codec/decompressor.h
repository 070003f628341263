// Incremental decompression, for chunks that are too large to hold whole and for zip entries.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>

#include "base/bytes.h"
#include "codec/workspace.h"
#include "headrace/error.h"

namespace headrace {

// Bounds on the memory that a stream's header can make a decompressor allocate.
struct StreamLimits {
  std::uint64_t size = 0;    // The most that the stream is expected to decode to.
  std::uint64_t window = 0;  // The largest window, or dictionary, that it may ask for.
};

// Thrown for a stream that asks for more than StreamLimits::window.
class WindowTooLarge : public Error {
 public:
  explicit WindowTooLarge(std::uint64_t window);
};

// One library's incremental decoder. Like a Codec it is immutable, and keeps its state in a
// Workspace, so one workspace decodes one stream at a time. Bad input throws ErrorKind::damaged
// with the cause alone. Use it through a StreamDecoder.
class Decompressor {
 public:
  virtual ~Decompressor() = default;

  // Prepares for a new stream. `start` is its first bytes, and may be as short as one byte.
  virtual void begin(Bytes start, const StreamLimits& limits, Workspace& workspace) const = 0;
  // Consumes from the front of `in` and fills the front of `out`, shortening both. Returns true at
  // the end of the stream.
  virtual bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const = 0;
};

std::unique_ptr<Decompressor> bz2_decompressor();
std::unique_ptr<Decompressor> zstd_decompressor();
std::unique_ptr<Decompressor> xz_decompressor();
// For an .lzma stream, which liblzma calls "alone".
std::unique_ptr<Decompressor> lzma_decompressor();
// For deflate streams without a wrapper, as in zip archives.
std::unique_ptr<Decompressor> raw_deflate_decompressor();
// The memory that such a decompressor keeps in a workspace.
std::size_t raw_deflate_memory();

// Decodes one stream, or several in a row, which may be followed by zeros. Anything after the first
// stream counts as a lenient decode: see note_lenient_decode().
class StreamDecoder {
 public:
  // The decompressor and the workspace must outlive this.
  StreamDecoder(const Decompressor& decompressor, const StreamLimits& limits, Workspace& workspace)
      : decompressor_(decompressor), limits_(limits), workspace_(workspace) {}

  // As Decompressor::step(). Returns whether the input so far ends with a complete stream.
  bool step(Bytes& in, MutableBytes& out);

 private:
  enum class Position { start, within_stream, after_stream };

  const Decompressor& decompressor_;
  const StreamLimits limits_;
  Workspace& workspace_;
  Position position_ = Position::start;
};

// Runs one step of a compression library whose stream has zlib's four fields, and removes what it
// has used from the front of `in` and `out`. Returns nullopt, with both unchanged, if the library
// leaves impossible counts, as ISA-L does after some errors.
template <typename Stream, typename Step>
std::optional<std::invoke_result_t<Step, Stream*>> step_stream(Stream& stream, Bytes& in,
                                                               MutableBytes& out, Step step) {
  using Count = decltype(stream.avail_in);
  constexpr std::size_t kMax = std::numeric_limits<Count>::max();
  const auto readable = static_cast<Count>(std::min(in.size(), kMax));
  const auto writable = static_cast<Count>(std::min(out.size(), kMax));
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(in.data()));
  stream.avail_in = readable;
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = writable;
  const auto result = step(&stream);
  if (stream.avail_in > readable || stream.avail_out > writable) return std::nullopt;
  in = in.subspan(readable - stream.avail_in);
  out = out.subspan(writable - stream.avail_out);
  return result;
}

}  // namespace headrace
