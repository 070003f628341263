#pragma once

#include <vector>

#include "base/dense_block.h"
#include "codec/chain.h"
#include "engine/array_region.h"
#include "engine/source/receiver.h"

namespace headrace {

// How one chunk is stored, which may differ from the array's other chunks.
struct ChunkEncoding {
  const Chain& codecs;
  // As StoredObject::extents. Null for a full chunk.
  const Dims* extents = nullptr;
};

// Restricts a job to some boxes within it. Values between them may or may not be delivered.
class WantedBoxes {
 public:
  virtual ~WantedBoxes() = default;
  // Visits the intersection of each box with `part`, unless that is empty.
  virtual void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const = 0;
};

// Decodes as little of a chunk as is needed for a part of it. `part` is always the job's box within
// the chunk at grid position `chunk`. Thread-safe.
//
// The decoder translates between boxes and byte offsets, so that codecs need to know nothing of
// arrays. It describes `part` to the codecs as WantedRanges of the decoded bytes. They skip the
// blocks that hold no wanted byte, where their format allows, and return the rest in pieces. Each
// piece is a run of whole values that may begin and end anywhere in the chunk, and may include
// unwanted ones. The decoder cuts it into boxes, clips those to `part`, and passes them to the
// receiver while the piece is still valid.
//
// A stored chunk may be smaller than the grid's, as are N5's edge blocks and TIFF's last strips.
// What it lacks of `part` is delivered as absent.
class ChunkDecoder {
 public:
  // The arguments must outlive the decoder.
  explicit ChunkDecoder(const ArrayRegion& region, const WantedBoxes* wanted_boxes = nullptr);

  bool has_wanted_boxes() const { return wanted_boxes_ != nullptr; }

  // Calls `use` with the decoded bytes that `part` needs, unless it needs none.
  void with_wanted_ranges(const Box& part, const Dims& chunk, const ChunkEncoding& encoding,
                          FunctionRef<void(const WantedRanges&)> use) const;
  // Decodes `part` from `input`, and delivers it to the receiver.
  void place(const Box& part, const Dims& chunk, const ChunkEncoding& encoding, const Input& input,
             Receiver& receiver, Workspace& workspace) const;

 private:
  // Where a chunk's values lie in its decoded bytes.
  struct DecodedLayout {
    DecodedLayout(const Window& window, const Dims& extents, const Dims& strides);

    Dims extents;
    Dims strides;
    DenseBlock block;
    Dims steps;  // In values, for one step of the job along each axis.
  };

  // Positions in a decoded chunk, in values: [first, end).
  struct ElementRange {
    std::int64_t first;
    std::int64_t end;
  };

  DecodedLayout layout_for(const Dims& extents) const;
  // The part of `part` that the stored chunk has. The rest is passed to `missing`.
  Box stored_part(Box part, const Dims& chunk, const DecodedLayout& layout,
                  FunctionRef<void(const Box&)> missing) const;
  // From the first value of `part` to its last.
  ElementRange range_of(const Box& part, const Dims& chunk, const DecodedLayout& layout) const;
  // The range_of() each of the filter's boxes, sorted and coalesced.
  std::vector<ElementRange> filtered_ranges(const Box& part, const Dims& chunk,
                                            const DecodedLayout& layout) const;
  void with_wanted_ranges(const Box& part, const Dims& chunk, const DecodedLayout& layout,
                          FunctionRef<void(const WantedRanges&)> use) const;
  void place(const Box& part, const Dims& chunk, const DecodedLayout& layout, const Chain& codecs,
             const Input& input, Receiver& receiver, Workspace& workspace) const;

  const ArrayRegion& region_;
  const WantedBoxes* const wanted_boxes_;
  const DecodedLayout full_layout_;
};

// Runs `decode`. If that fails because of the bytes, prefixes the error's message with name().
void name_decode_errors(FunctionRef<std::string()> name, FunctionRef<void()> decode);

}  // namespace headrace
