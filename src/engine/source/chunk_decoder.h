#pragma once

#include <vector>

#include "base/runs.h"
#include "codec/chain.h"
#include "engine/region.h"
#include "engine/source/receiver.h"

namespace headrace {

// How one chunk is stored.
struct ChunkEncoding {
  const Chain& codecs;
  // As StoredObject::extents. Null for a full chunk.
  const Dims* extents = nullptr;
};

// Narrows a job to some boxes within it. Values between them may or may not be delivered.
class BoxFilter {
 public:
  virtual ~BoxFilter() = default;
  // Visits what each of the boxes has in `part`, if that is anything.
  virtual void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const = 0;
};

// Decodes no more of a chunk than it must for a part of it. `part` is always the job's box within
// the chunk at grid position `chunk`.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(const Region& region, const BoxFilter* box_filter = nullptr);

  // Does nothing if the chunk holds none of `part`.
  void with_wanted_ranges(const Box& part, const Dims& chunk, const ChunkEncoding& form,
                          FunctionRef<void(const WantedRanges&)> use) const;
  void place(const Box& part, const Dims& chunk, const ChunkEncoding& form, const Input& input,
             Receiver& receiver, Workspace& workspace) const;

 private:
  // Where a chunk's values lie, once it is decoded.
  struct DecodedLayout {
    DecodedLayout(const Window& window, const Dims& extents, const Dims& strides);

    Dims extents;
    Dims strides;
    DenseBlock block;
    Dims steps;  // In values, for one step of the job along each axis.
  };

  // Positions in a decoded chunk, in values: [first, end).
  struct ValueRange {
    std::int64_t first;
    std::int64_t end;
  };

  DecodedLayout layout_for(const Dims& extents) const;
  // What `layout` holds of `part`. The rest goes to `missing`.
  Box stored_part(Box part, const Dims& chunk, const DecodedLayout& layout,
                FunctionRef<void(const Box&)> missing) const;
  ValueRange range_of(const Box& part, const Dims& chunk, const DecodedLayout& layout) const;
  // Those of the box filter's boxes, in order and apart.
  std::vector<ValueRange> filtered_ranges(const Box& part, const Dims& chunk,
                                       const DecodedLayout& layout) const;
  void with_wanted_ranges(const Box& part, const Dims& chunk, const DecodedLayout& layout,
                          bool accepts_planes, FunctionRef<void(const WantedRanges&)> use) const;
  void place(const Box& part, const Dims& chunk, const DecodedLayout& layout, const Chain& codecs,
             const Input& input, Receiver& receiver, Workspace& workspace) const;

  const Region& region_;
  const BoxFilter* const box_filter_;
  const DecodedLayout full_layout_;
};

// Runs `decode`, and puts name() in front of a fault that it finds in the bytes.
void blaming(FunctionRef<std::string()> name, FunctionRef<void()> decode);

}  // namespace headrace
