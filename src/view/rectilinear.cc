#include "format/zarr/rectilinear.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "format/zarr/zarr3.h"
#include "store/read_only_store.h"
#include "view/array_view.h"
#include "view/assemble.h"

namespace headrace {
namespace {

using ChunkRuns = std::vector<RectilinearArray::Run>;

// Each takes a few hundred bytes, and a parse of the metadata.
constexpr std::size_t kMaxChunkShapes = 1 << 16;
// A copy lists the store once for each box of equal chunks. With more boxes than this, asking for
// each chunk is faster.
constexpr double kMaxListedBoxes = 64;

class UnlistedStore final : public ReadOnlyStore {
 public:
  explicit UnlistedStore(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  bool remote() const override { return store_->remote(); }
  StoreTraits traits() const override { return store_->traits(); }
  std::size_t read_memory() const override { return store_->read_memory(); }
  std::string name(std::string_view key) const override { return store_->name(key); }
  std::string identity() const override { return store_->identity(); }
  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return store_->open(key, options, call);
  }
  bool list(const ListOptions& /*options*/, FunctionRef<bool(const Entry&)> /*visit*/,
            Call& /*call*/) override {
    return false;
  }

 private:
  const std::shared_ptr<Store> store_;
};

// For each axis, the extents that its chunks have, in increasing order.
std::vector<Shape> distinct_extents(const RectilinearArray& array) {
  std::vector<Shape> axes;
  for (const ChunkRuns& runs : array.runs()) {
    Shape& extents = axes.emplace_back();
    for (const auto& run : runs) extents.push_back(run.extent);
    std::ranges::sort(extents);
    extents.erase(std::ranges::unique(extents).begin(), extents.end());
  }
  return axes;
}

// Has a leaf for each chunk shape, in C order of `extents`.
class RectilinearNode final : public ViewNode {
 public:
  RectilinearNode(std::shared_ptr<const RectilinearArray> array, std::vector<Shape> extents,
                  std::vector<std::unique_ptr<ViewLeaf>> leaves)
      : ViewNode(summary_of(*array, leaves)),
        array_(std::move(array)),
        extents_(std::move(extents)),
        leaves_(std::move(leaves)) {}

  const ViewLeaf& descend(Mapping& mapping, std::vector<Box>& rest) const override {
    std::int64_t leaf = 0;
    for (int axis = 0; axis < std::ssize(extents_); ++axis) {
      std::int64_t& position = mapping.window.start[axis];
      const auto& run = *std::ranges::upper_bound(array_->runs()[axis], position, {},
                                                  &RectilinearArray::Run::end);
      mapping.cut_before(axis, run.end, rest);
      position += run.first_chunk * run.extent - run.start;
      const Shape& extents = extents_[axis];
      leaf = leaf * std::ssize(extents) +
             (std::ranges::lower_bound(extents, run.extent) - extents.begin());
    }
    mapping.ordinal += leaf;
    return *leaves_[leaf];
  }

  void for_each_leaf(FunctionRef<void(const ViewLeaf&)> visit) const override {
    for (const auto& leaf : leaves_) visit(*leaf);
  }

 private:
  static Summary summary_of(const RectilinearArray& array,
                            const std::vector<std::unique_ptr<ViewLeaf>>& leaves) {
    Summary summary = leaves.front()->summary();
    summary.leaves = std::ssize(leaves);
    summary.depth = 1;
    for (const ChunkRuns& runs : array.runs())
      summary.fingerprint =
          fingerprint(as_text(std::as_bytes(std::span(runs))), summary.fingerprint);
    return summary;
  }

  const std::shared_ptr<const RectilinearArray> array_;
  const std::vector<Shape> extents_;
  const std::vector<std::unique_ptr<ViewLeaf>> leaves_;
};

}  // namespace

Array assemble_rectilinear(const Node& node, const Location& location) {
  const std::shared_ptr<const RectilinearArray> array = node.rectilinear;
  const std::vector<Shape> extents = distinct_extents(*array);
  std::size_t shapes = 1;
  double boxes = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    boxes *= static_cast<double>(array->runs()[axis].size());
    shapes *= extents[axis].size();
    if (shapes <= kMaxChunkShapes) continue;
    fail(ErrorKind::unsupported, "{}: has chunks of more than {} shapes, which is not supported",
         node.store->name(), kMaxChunkShapes);
  }
  const std::shared_ptr<Store> store =
      boxes > kMaxListedBoxes ? std::make_shared<UnlistedStore>(node.store) : node.store;
  const auto open_leaf = [=](std::size_t number) {
    Shape chunks(extents.size());
    for (std::size_t axis = chunks.size(); axis-- > 0; number /= extents[axis].size())
      chunks[axis] = extents[axis][number % extents[axis].size()];
    return array_handle(location, store, with_document_context(*store, kZarr3Node, [&] {
                          return array->with_extents(chunks);
                        }));
  };
  const auto opener = std::make_shared<SourceOpener>();
  opener->location = [=](std::size_t /*number*/) { return location; };
  opener->open = [=](std::size_t number, Call& /*call*/) { return open_leaf(number); };
  std::vector<std::unique_ptr<ViewLeaf>> leaves;
  for (std::size_t number = 0; number < shapes; ++number) {
    const ViewLeaf* const neighbour = leaves.empty() ? nullptr : leaves.back().get();
    leaves.push_back(std::make_unique<ViewLeaf>(open_leaf(number), opener, number, neighbour));
  }
  return make_view(open_leaf(0), array->metadata(),
                   std::make_shared<RectilinearNode>(array, extents, std::move(leaves)));
}

}  // namespace headrace
