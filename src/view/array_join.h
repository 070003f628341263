// Joins arrays along an axis, as a view.
#pragma once

#include <mutex>
#include <vector>

#include "view/array_view.h"
#include "view/join_context.h"
#include "view/joined_meaning.h"

namespace headrace {

struct JoinOptions {
  JoinAxis axis;
  std::string name;  // Of the result, for messages.
  // What sources of different types are cast to. Without it, they are refused. If it is a
  // floating type, sources that must be unpacked get it too.
  std::optional<DataType> common_type = {};
  // Sources on different grids give a warning and not an error, and axis names may differ.
  bool lenient = false;
  // False if the group above the result states its axes and channels, so its attributes need not.
  bool states_meaning = true;
};

struct JoinedArray {
  Array array;
  Meaning meaning;
  std::set<Mismatch> mismatches = {};
};

// Takes the sources one by one, in any order and from any thread, and keeps only a summary of each.
//
// If the sources differ in their packing or their missing value, all are unpacked. If they count
// time from different origins or in different units, all are rebased to the first one's origin.
class ArrayJoin {
 public:
  struct Source {
    Array array;
    Meaning meaning;
    // If set, it opens the array again as its source `number`.
    std::shared_ptr<const SourceOpener> opener = {};
    std::size_t number = 0;
    std::string label = {};  // Its name as a channel, if it says none itself.
  };

  // The result has the attributes and the layout of `first`.
  ArrayJoin(const Source& first, std::size_t count, JoinOptions options, JoinContext& context);

  // For each place from one to below `count`. Throws ErrorKind::invalid_argument unless the source
  // fits the first.
  void add(std::size_t place, Source source);
  JoinedArray finish() &&;

 private:
  // What sources often have in common.
  struct Values {
    ValueEncoding encoding;
    DataType unpacked_type;
    Meaning meaning;
  };
  struct Entry {
    ViewPointer tree;
    std::int64_t extent = 1;
    std::shared_ptr<const Values> values;
  };

  void require_same_shape(const Source& source) const;
  void require_joinable(const ValueEncoding& encoding, const std::string& name) const;
  std::string name_of(const Entry& entry) const;
  std::optional<ValueEncoding> common_encoding() const;
  JoinedArray join_meanings();
  void lay_out(const Shape& extents, Metadata& metadata) const;

  const Array first_;
  const Meaning first_meaning_;
  const JoinOptions options_;
  JoinContext& context_;
  const bool joins_channels_;
  std::vector<Entry> entries_;
  std::mutex mutex_;  // Guards the two below.
  Dims largest_chunks_;
  bool chunks_differ_ = false;
};

// One axis of a grid of sources, which lie on it in C order.
struct GridAxis {
  std::string name;
  std::size_t extent = 1;
  std::vector<std::string> labels = {};  // A name for each index, or none.
};

// Stacks the sources of `opener` with these numbers along new leading axes. Each means what its own
// attributes say. `options.axis` is ignored.
JoinedArray stack_on_grid(const std::shared_ptr<const SourceOpener>& opener,
                          std::span<const std::size_t> numbers, std::span<const GridAxis> axes,
                          JoinOptions options, JoinContext& context);

}  // namespace headrace
