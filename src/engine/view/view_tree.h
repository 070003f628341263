// How a view maps its values to those of stored arrays.
//
// A view is a tree. Its leaves are the stored arrays, and its other nodes rearrange, join or
// convert what lies below them. The tree is immutable, and so thread-safe. Following it takes no
// I/O: a leaf knows its array's grid and costs, and opens the array only to read it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/open_array.h"
#include "engine/view/conversion.h"
#include "format/parsed_cache.h"

namespace headrace {

// Where a box of a job lies in an array.
struct Mapping {
  static constexpr int kNoAxis = -1;

  // The box's extent along each axis of the array. A scalar counts as one value on one axis.
  Dims count() const;
  // The part of the array that the box covers. Its own job coordinates start at the box's corner.
  ArrayRegion region(Store& store, const Metadata& metadata) const;
  // Convert between those coordinates and the job's.
  Box to_job(const Box& own) const;
  Box from_job(const Box& part) const;
  // Cuts the box down to the positions before `end` on this axis of the array, and appends what it
  // cuts off to `rest`.
  void cut_before(int axis, std::int64_t end, std::vector<Box>& rest);

  Box box;
  // The next two have an entry for each axis of the array: the job's axis that runs along it, if
  // any, and the position of the box's corner with the step from there.
  Dims axes;
  Window window;
  std::int64_t ordinal = 0;                         // The leaf's place among the view's leaves.
  std::vector<const Conversion*> conversions = {};  // The last is applied first.
};

class ViewLeaf;

class ViewNode {
 public:
  // What holds for all that lies below a node.
  struct Summary {
    // The same in any process for the same operations on the same locations.
    std::uint64_t fingerprint = 0;
    std::int64_t leaves = 1;
    int depth = 0;
    bool remote = false;  // Whether any leaf is.
  };

  ViewNode(const ViewNode&) = delete;
  ViewNode& operator=(const ViewNode&) = delete;
  virtual ~ViewNode() = default;

  const Summary& summary() const { return summary_; }
  // Turns a mapping into this node into one into the leaf that holds the corner of its box. It cuts
  // the box down to that leaf, and appends what it cuts off to `rest`.
  virtual const ViewLeaf& descend(Mapping& mapping, std::vector<Box>& rest) const = 0;
  virtual void for_each_leaf(FunctionRef<void(const ViewLeaf&)> visit) const = 0;

 protected:
  explicit ViewNode(const Summary& summary) : summary_(summary) {}

 private:
  const Summary summary_;
};
using ViewPointer = std::shared_ptr<const ViewNode>;

// Opens the sources of a join again, by their numbers, so that the join need not hold them all.
struct SourceOpener {
  std::function<Location(std::size_t)> location;
  std::function<Array(std::size_t, Call&)> open;
  ParsedCache cache = {};
};

class ViewLeaf final : public ViewNode {
 public:
  // How chunks are stored, apart from their shape. Most leaves of a join share one.
  struct Encoding {
    DataType type;
    Fill fill;
    bool fill_stated = true;
    Shape order;
    bool swapped = false;
    std::string codecs;  // As Chain::settings().
    std::size_t locator_memory = 0;
    std::size_t read_memory = 0;
    int transfer_copies = 0;
    friend bool operator==(const Encoding&, const Encoding&) = default;
  };

  // Holds the array, unless `opener` can open it as its source `number`. `neighbour` may be null.
  explicit ViewLeaf(const Array& array, std::shared_ptr<const SourceOpener> opener = {},
                    std::size_t number = 0, const ViewLeaf* neighbour = nullptr);

  // Throws ErrorKind::changed if the array is no longer what it was when the view was made.
  Array open(Call& call) const;
  Location location() const;
  const Encoding& encoding() const { return *encoding_; }
  // The array's grid, type, byte order and fill value, and nothing else.
  Metadata layout() const;
  // As ArrayRegion::desc() for Mapping::region().
  ArrayDesc desc(const Mapping& mapping) const;

  const ViewLeaf& descend(Mapping& /*mapping*/, std::vector<Box>& /*rest*/) const override {
    return *this;
  }
  void for_each_leaf(FunctionRef<void(const ViewLeaf&)> visit) const override { visit(*this); }

 private:
  Grid grid() const;

  std::optional<Array> held_;
  std::shared_ptr<const SourceOpener> opener_;
  std::size_t number_;
  std::uint64_t description_;  // A fingerprint of the layout and the attributes.
  std::shared_ptr<const Encoding> encoding_;
  Shape extents_;  // The shape, the chunks and the shards. A Grid would take twenty times as much.
  CodecTraits codec_;
  std::size_t max_encoded_;
  std::size_t index_size_;
};

// The array's tree if it is a view, and otherwise a leaf that holds it.
ViewPointer tree_of(const Array& array);

// The functions that make the other nodes throw ErrorKind::unsupported if the tree gets too deep.

// For each axis of `child`: the new node's axis that runs along it, or Mapping::kNoAxis, and the
// start and the step along it.
ViewPointer rearranged(ViewPointer child, const Dims& axes, const Window& window);
ViewPointer converted(ViewPointer child, Conversion conversion);
// Child i has the extent `extents[i]` along `axis`.
ViewPointer concatenated(std::vector<ViewPointer> children, int axis, const Shape& extents);
// Along a new first axis.
ViewPointer stacked(std::vector<ViewPointer> children);

}  // namespace headrace
