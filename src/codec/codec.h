// The interface of a codec, which turns a chunk's bytes into other bytes and back.
//
// A codec is immutable and shared between threads. All its buffers and library state live in the
// caller's Workspace, which charges them to the memory limit. Bad input throws ErrorKind::damaged
// with only the cause, such as "is not a valid zstd frame", and the caller puts the object's name
// in front.
//
// To add a codec:
// - Implement the pure virtual methods of Codec. The defaults of the others decode whole chunks,
//   and packbits.cc is a short example. A base class may do much of the work: StreamCodec for a
//   library that decodes incrementally, NumberFilter for a filter of numbers, and Serialiser for
//   strings.
// - Declare its factory in factories.h, and give it a name in registry.cc.
// - Add it to tests/codec/every_codec_test.cc, which checks round trips, damaged input and the
//   memory that its traits promise.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/function_ref.h"
#include "base/json.h"
#include "codec/workspace.h"
#include "headrace/data_type.h"

namespace headrace {

// A stored chunk. Only the ranges that a codec asks for are read.
class Input {
 public:
  virtual ~Input() = default;
  virtual std::uint64_t size() const = 0;
  // `range` must lie within size(). The result is valid until the next call.
  virtual Bytes view(ByteRange range, Workspace& workspace) const = 0;
};

// A stored chunk that is already in memory.
class MemoryInput final : public Input {
 public:
  explicit MemoryInput(Bytes bytes) : bytes_(bytes) {}
  std::uint64_t size() const override { return bytes_.size(); }
  Bytes view(ByteRange range, Workspace& /*workspace*/) const override {
    return bytes_.subspan(range.offset, range.size);
  }

 private:
  Bytes bytes_;
};

// A range of a stored chunk, for a codec that has others inside it. `whole` must outlive it.
class InputPart final : public Input {
 public:
  InputPart(const Input& whole, ByteRange range) : whole_(whole), range_(range) {}
  std::uint64_t size() const override { return range_.size; }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    return whole_.view({range_.offset + range.offset, range.size}, workspace);
  }

 private:
  const Input& whole_;
  ByteRange range_;
};

// Which of a chunk's decoded bytes are wanted.
struct WantedRanges {
  std::size_t size = 0;        // The decoded size of the whole chunk.
  std::size_t value_size = 1;  // A piece must not split a value of this size.
  std::size_t end = 0;         // Just after the last wanted byte.
  // Returns the first wanted byte at or after an offset, or at least `end` if there is none.
  FunctionRef<std::size_t(std::size_t)> next;
  // Whether the visitor can take pieces that are split into byte planes.
  bool accepts_planes = false;
};

// A range of a chunk's decoded bytes, which is valid only during its visit.
//
// A byte shuffle stores byte 0 of all values, then byte 1, and so on, and each of those arrays is a
// byte plane. Passing planes on as they are saves unshuffling data that will be shuffled again.
struct Piece {
  std::size_t offset = 0;
  std::size_t size = 0;
  // If `split`, byte k of value i is planes[k][i]. Otherwise the bytes are in order at planes[0].
  std::array<const std::byte*, 16> planes;
  bool split = false;
};

using PieceVisitor = FunctionRef<void(const Piece&)>;
using RangeVisitor = FunctionRef<void(ByteRange)>;

// What the planner must know about a codec, for chunks of one size.
struct CodecTraits {
  // Whether part of a chunk can be decoded from part of its stored bytes.
  bool can_decode_part = false;
  // The unit of decoding: to get any one byte, this many must be decoded.
  std::size_t grain = 0;
  // How much of a stored chunk's start to fetch in the first request, before it is known which
  // other parts are needed.
  std::size_t head = 0;
  // The memory that a workspace needs for scan(), including the buffer for the stored bytes.
  std::size_t scan_memory = 0;
  // The memory that a workspace needs for encode(), excluding its output.
  std::size_t encode_memory = 0;
  // Rough CPU time in nanoseconds for each decoded byte, by which the planner compares plans.
  double decode_cost = 0;
  double encode_cost = 0;
};

// Some codecs spell their configuration differently in the two versions of Zarr.
enum class Dialect { zarr2, zarr3 };

// The type of the items that a codec gets when encoding. The default means plain bytes.
struct ItemType {
  DataType type = {};
  bool swapped = false;  // They are big-endian.
};

class Codec {
 public:
  enum class Role {
    compressor,
    checksum,
    shuffle,     // Regroups bytes or bits, so that they compress better.
    filter,      // Turns numbers into other numbers.
    serialiser,  // Turns strings into bytes; it comes first.
    internal,    // A format's own, with no name in Zarr.
  };

  virtual ~Codec() = default;

  virtual Role role() const { return Role::compressor; }
  // The type of the items that it passes to the next codec when encoding.
  virtual ItemType output(const ItemType& /*input*/) const { return {}; }

  // The codec's id in Zarr v2, such as "blosc".
  virtual std::string name() const = 0;
  // The codec as the command line and messages spell it, such as "blosc-lz4:5".
  virtual std::string label() const = 0;
  // The codec's settings for Zarr metadata, as the text of a JSON object.
  virtual std::string configuration(Dialect dialect) const = 0;
  // For chunks that decode to `size` bytes.
  virtual CodecTraits traits(std::size_t size) const = 0;
  // The largest decoded size that the format or its library supports.
  virtual std::size_t largest_chunk() const { return SIZE_MAX; }
  // An upper bound on the encoded size of `size` bytes, which must hold for other programs'
  // encoders too. For a codec of strings it is only an estimate, since it cannot know their
  // lengths.
  virtual std::size_t max_encoded(std::size_t size) const = 0;

  // An upper bound on the encoded size of these very values. Only for strings does it exceed
  // max_encoded().
  virtual std::size_t max_encoded_for(Bytes in) const { return max_encoded(in.size()); }

  // Whether encode() accepts values of this size split into byte planes, and is faster with them.
  virtual bool takes_planes(std::size_t /*value_size*/) const { return false; }
  // Encodes `in` and returns the encoded size. `out` has at least max_encoded_for(in) bytes. If
  // `split`, which requires takes_planes(), `in` holds its byte planes one after another.
  virtual std::size_t encode(Bytes in, bool split, MutableBytes out,
                             Workspace& workspace) const = 0;

  // Decodes a whole chunk, into the workspace's buffer `use` or to a range within `in`. The result
  // may be shorter than `capacity`. Call fail_too_large() rather than allocate more than that.
  virtual Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
                       Workspace& workspace) const = 0;
  // Decodes the wanted parts of a chunk, and passes them to `visit` piece by piece. The default
  // decodes the whole chunk as one piece. A codec overrides it to read less, or to hold less in
  // memory.
  //
  // Invariants:
  // - The pieces come in increasing order of offset, and together cover at least the wanted bytes.
  // - Each piece holds whole values, and is split into planes only if `wanted.accepts_planes`.
  // - A chunk that does not decode to `wanted.size` bytes is damaged, unless its format allows
  //   that.
  // - Damage, such as a wrong checksum, may be found after some pieces have been visited. They are
  //   trustworthy only once scan() has returned.
  // - A piece may point into the workspace or into the input's last view, so the visitor must copy
  //   what it needs.
  virtual void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                    Workspace& workspace) const;
  // Visits the stored ranges that scan() will view, so that they can be prefetched. Those that this
  // method views itself, such as a header, are left out. The default is the whole chunk.
  virtual void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
                      Workspace& workspace) const;
  // The grain of this very chunk. It differs from CodecTraits::grain if the writer chose it, as for
  // blosc's block size.
  virtual std::size_t grain(const Input& input, std::size_t size, Workspace& workspace) const;
  // Validates a chunk that is to be copied without re-encoding: its sizes and any checksum, as
  // cheaply as possible. The default decodes it. Throws if the chunk is damaged, and returns false
  // if it is readable but strict readers refuse it, as with padding after a frame.
  virtual bool check(Bytes in, std::size_t size, Workspace& workspace) const;

 protected:
  // A stream that decodes to more than kMaxUnslicedChunk is decoded in slices of kSlice, and never
  // held whole. Decoding in one call is faster, but takes memory in proportion to the chunk.
  static constexpr std::size_t kMaxUnslicedChunk = 4 * kMiB;
  static constexpr std::size_t kSlice = 256 * kKiB;
};

// A codec that says how much of its scan_memory is the buffers for its input and its output. A
// Chain has its own buffers between codecs, and uses this to avoid counting them twice.
class BufferedCodec : public Codec {
 public:
  struct Buffers {
    std::size_t input = 0;
    std::size_t piece = 0;

    std::size_t total() const { return input + piece; }
  };

  // By default, each holds a whole chunk.
  virtual Buffers buffers(std::size_t size) const {
    return {Buffer::footprint(max_encoded(size)), Buffer::footprint(size)};
  }
};

using CodecPointer = std::shared_ptr<const Codec>;

// The errors for a chunk that decodes to the wrong size, and to more than its limit.
[[noreturn]] void fail_decoded_size(std::size_t found, std::size_t expected);
[[noreturn]] void fail_too_large(std::size_t capacity);

// We decode some chunks that strict readers refuse, such as padded ones or those in the format of a
// related codec. A copy must re-encode them rather than pass them through, so a decoder that has
// been lenient records that in its workspace.
void note_lenient_decode(Workspace& workspace);
// Runs `decode`, and returns whether it did without note_lenient_decode().
bool is_strict(Workspace& workspace, FunctionRef<void()> decode);
// Whether what follows a stream is only zeros, which some writers leave there.
bool is_padding(Bytes rest);

}  // namespace headrace
