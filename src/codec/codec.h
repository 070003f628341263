// bytes <-> bytes. Codecs are immutable, and keep their state in a Workspace. Bad input throws
// ErrorKind::damaged with the cause alone; the caller knows the object's name.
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

// A stored chunk, of which only the parts that are asked for get read.
class Input {
 public:
  virtual ~Input() = default;
  virtual std::uint64_t size() const = 0;
  // `range` lies within size(). The result lasts until the next call.
  virtual Bytes view(ByteRange range, Workspace& workspace) const = 0;
};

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

// Which of a chunk's decoded bytes are wanted.
struct WantedRanges {
  std::size_t size = 0;        // Of the whole chunk.
  std::size_t value_size = 1;  // Pieces hold whole values.
  std::size_t end = 0;         // Just after the last wanted byte.
  // The first wanted byte at or after an offset; `end` or more if there is none.
  FunctionRef<std::size_t(std::size_t)> next;
  bool accepts_planes = false;
};

// A run of decoded bytes, which lasts until the next one.
struct Piece {
  std::size_t offset = 0;
  std::size_t size = 0;
  // If split, byte k of each value lies in planes[k]. Otherwise all is at planes[0].
  std::array<const std::byte*, 16> planes;
  bool split = false;
};

using PieceVisitor = FunctionRef<void(const Piece&)>;
using RangeVisitor = FunctionRef<void(ByteRange)>;

// What the planner must know about a codec, for chunks of one size.
struct CodecTraits {
  // Whether part of a chunk can be decoded from part of its stored bytes.
  bool can_cut = false;
  // Decoding any byte decodes this many.
  std::size_t grain = 0;
  // How much of a stored chunk to read in one go, before it is known which parts matter.
  std::size_t head = 0;
  // What a workspace holds, the reading of the input included and the output of encoding not.
  std::size_t scan_memory = 0;
  std::size_t encode_memory = 0;
  // Rough nanoseconds for each decoded byte.
  double decode_cost = 0;
  double encode_cost = 0;
};

enum class Dialect { zarr2, zarr3 };

// What goes into a codec when encoding. By default, plain bytes.
struct Items {
  DataType type = {};
  bool swapped = false;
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
  // What it hands to the next codec.
  virtual Items output(const Items& /*input*/) const { return {}; }

  // As in Zarr v2, such as "blosc".
  virtual std::string name() const = 0;
  // As on the command line, such as "blosc-lz4:5".
  virtual std::string label() const = 0;
  // The text of a JSON object.
  virtual std::string configuration(Dialect dialect) const = 0;
  virtual CodecTraits traits(std::size_t size) const = 0;
  virtual std::size_t largest_chunk() const { return SIZE_MAX; }
  // Also a bound on what other programs make of `size` bytes.
  virtual std::size_t max_encoded(std::size_t size) const = 0;

  // The same for these very values. Only strings can take more than max_encoded(), a guess for
  // them.
  virtual std::size_t room_for(Bytes in) const { return max_encoded(in.size()); }

  // Whether encode() can take values of this size split into byte planes, and is faster then.
  virtual bool takes_planes(std::size_t /*value_size*/) const { return false; }
  // `out` has room_for(in). Returns how much of it was used.
  virtual std::size_t encode(Bytes in, bool split, MutableBytes out,
                             Workspace& workspace) const = 0;

  // At most `capacity` bytes, in the workspace's buffer `use` or within `in`.
  virtual Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
                       Workspace& workspace) const = 0;
  // Yields pieces, in order, that cover at least what is wanted. By default there is one.
  virtual void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                    Workspace& workspace) const;
  // The ranges that scan() will view, beyond those that this views itself. By default, all.
  virtual void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
                      Workspace& workspace) const;
  // The grain of this very chunk, where that may differ from the traits'.
  virtual std::size_t grain(const Input& input, std::size_t size, Workspace& workspace) const;
  // Checks the frame's sizes and any checksum, as cheaply as can be. By default it decodes.
  // False for a valid frame that strict readers refuse, such as one with padding after it.
  virtual bool check(Bytes in, std::size_t size, Workspace& workspace) const;

 protected:
  // A compressed stream for a larger chunk is decoded in slices, never held whole.
  static constexpr std::size_t kLargestUnsliced = 4 * kMiB;
  static constexpr std::size_t kSlice = 256 * kKiB;
};

using CodecPointer = std::shared_ptr<const Codec>;

[[noreturn]] void fail_decoded_size(std::size_t found, std::size_t expected);
[[noreturn]] void fail_too_large(std::size_t capacity);

// A codec's whole-number setting, or `fallback` where it is missing.
int read_setting(const Json& configuration, const char* key, int fallback, int least, int most);

}  // namespace headrace
