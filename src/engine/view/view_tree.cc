#include "engine/view/view_tree.h"

#include <algorithm>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "format/metadata_watch.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// These bound the recursion, and the work for a view that holds the same view many times over.
constexpr int kMaxViewDepth = 256;
constexpr std::int64_t kMaxLeaves = std::int64_t{1} << 32;

std::uint64_t description_of(const Metadata& metadata) {
  return fingerprint(metadata.attributes, fingerprint(layout_text(metadata)));
}

// `operation` tells the node apart from others with the same children.
ViewNode::Summary summary_above(std::span<const ViewPointer> children, std::string_view operation) {
  ViewNode::Summary summary = {.fingerprint = fingerprint(operation), .leaves = 0};
  for (const ViewPointer& child : children) {
    const ViewNode::Summary& below = child->summary();
    summary.fingerprint = fingerprint(std::to_string(below.fingerprint), summary.fingerprint);
    summary.leaves += below.leaves;
    summary.depth = std::max(summary.depth, below.depth + 1);
    summary.remote |= below.remote;
    if (summary.depth > kMaxViewDepth || summary.leaves > kMaxLeaves) {
      fail(ErrorKind::unsupported,
           "the views are nested too deeply. Join all sources in one call, not one by one.");
    }
  }
  return summary;
}

class UnaryNode : public ViewNode {
 public:
  UnaryNode(ViewPointer child, std::string_view operation)
      : ViewNode(summary_above({&child, 1}, operation)), child_(std::move(child)) {}

  void for_each_leaf(FunctionRef<void(const ViewLeaf&)> visit) const final {
    child_->for_each_leaf(visit);
  }

 protected:
  const ViewPointer child_;
};

class RearrangingNode final : public UnaryNode {
 public:
  RearrangingNode(ViewPointer child, Shape axes, Shape start, Shape step)
      : UnaryNode(std::move(child), format_shape(axes) + format_shape(start) + format_shape(step)),
        axes_(std::move(axes)),
        start_(std::move(start)),
        step_(std::move(step)) {}

  const ViewLeaf& descend(Mapping& mapping, std::vector<Box>& rest) const override {
    const Dims axes =
        std::exchange(mapping.axes, Dims(static_cast<int>(axes_.size()), Mapping::kNoAxis));
    const Window window = std::exchange(mapping.window, Window::at(Dims(start_)));
    for (int axis = 0; axis < mapping.axes.rank(); ++axis) {
      const auto own = static_cast<int>(axes_[axis]);
      if (own == Mapping::kNoAxis) continue;
      mapping.axes[axis] = axes[own];
      mapping.window.start[axis] += window.start[own] * step_[axis];
      // A step that is never taken could overflow.
      if (axes[own] != Mapping::kNoAxis && mapping.box.extent(static_cast<int>(axes[own])) > 1)
        mapping.window.step[axis] = window.step[own] * step_[axis];
    }
    return child_->descend(mapping, rest);
  }

 private:
  const Shape axes_;
  const Shape start_;
  const Shape step_;
};

class ConvertingNode final : public UnaryNode {
 public:
  ConvertingNode(ViewPointer child, Conversion conversion)
      : UnaryNode(std::move(child), std::to_string(conversion.fingerprint())),
        conversion_(std::move(conversion)) {}

  const ViewLeaf& descend(Mapping& mapping, std::vector<Box>& rest) const override {
    mapping.conversions.push_back(&conversion_);
    return child_->descend(mapping, rest);
  }

 private:
  const Conversion conversion_;
};

class JoiningNode final : public ViewNode {
 public:
  // If `is_new_axis`, the children lack the axis.
  JoiningNode(std::vector<ViewPointer> children, int axis, const Shape& extents, bool is_new_axis)
      : ViewNode(summary_above(children,
                               fmt::format("{} {} {}", axis, is_new_axis, format_shape(extents)))),
        axis_(axis),
        is_new_axis_(is_new_axis) {
    children_.reserve(children.size());
    std::int64_t end = 0;
    std::int64_t leaves = 0;
    for (ViewPointer& child : children) {
      const std::int64_t first_leaf = std::exchange(leaves, leaves + child->summary().leaves);
      end += extents[children_.size()];
      children_.push_back({std::move(child), end, first_leaf});
    }
  }

  const ViewLeaf& descend(Mapping& mapping, std::vector<Box>& rest) const override {
    std::int64_t& position = mapping.window.start[axis_];
    const auto child = std::ranges::upper_bound(children_, position, {}, &Child::end);
    HEADRACE_ASSERT(child != children_.end());
    mapping.cut_before(axis_, child->end, rest);
    if (child != children_.begin()) position -= std::prev(child)->end;
    for (Dims* dims : {&mapping.axes, &mapping.window.start, &mapping.window.step}) {
      if (is_new_axis_) *dims = each_axis(dims->rank() - 1, [&](int a) { return (*dims)[a + 1]; });
    }
    mapping.ordinal += child->first_leaf;
    return child->node->descend(mapping, rest);
  }

  void for_each_leaf(FunctionRef<void(const ViewLeaf&)> visit) const override {
    for (const Child& child : children_) child.node->for_each_leaf(visit);
  }

 private:
  struct Child {
    ViewPointer node;
    std::int64_t end;  // Along the axis.
    std::int64_t first_leaf;
  };

  std::vector<Child> children_;
  const int axis_;
  const bool is_new_axis_;
};

}  // namespace

Dims Mapping::count() const {
  if (axes.rank() == 0) return {1, 1};
  return each_axis(axes.rank(), [&](int axis) {
    return axes[axis] == kNoAxis ? 1 : box.extent(static_cast<int>(axes[axis]));
  });
}

ArrayRegion Mapping::region(Store& store, const Metadata& metadata) const {
  ArrayRegion region(store, metadata);
  region.window = window;
  if (axes.rank() == 0) region.insert_axis(0);
  region.count = count();
  return region;
}

Box Mapping::to_job(const Box& own) const {
  Box part = box;
  for (int axis = 0; axis < axes.rank(); ++axis) {
    const auto along = static_cast<int>(axes[axis]);
    if (along == kNoAxis) continue;
    part.lo[along] = box.lo[along] + own.lo[axis];
    part.hi[along] = box.lo[along] + own.hi[axis];
  }
  return part;
}

Box Mapping::from_job(const Box& part) const {
  Box own = Box::of(count());
  for (int axis = 0; axis < axes.rank(); ++axis) {
    const auto along = static_cast<int>(axes[axis]);
    if (along == kNoAxis) continue;
    own.lo[axis] = part.lo[along] - box.lo[along];
    own.hi[axis] = part.hi[along] - box.lo[along];
  }
  return own;
}

void Mapping::cut_before(int axis, std::int64_t end, std::vector<Box>& rest) {
  const auto along = static_cast<int>(axes[axis]);
  if (along == kNoAxis) return;
  const std::int64_t kept = ceil_div(end - window.start[axis], window.step[axis]);
  if (kept >= box.extent(along)) return;
  Box& beyond = rest.emplace_back(box);
  beyond.lo[along] = box.hi[along] = box.lo[along] + kept;
}

ViewLeaf::ViewLeaf(const Array& array, std::shared_ptr<const SourceOpener> opener,
                   std::size_t number, const ViewLeaf* neighbour)
    : ViewNode({.fingerprint = fingerprint(array.state().store->identity()),
                .remote = array.state().store->remote()}),
      opener_(std::move(opener)),
      number_(number),
      description_(description_of(array.state().metadata)) {
  if (!opener_) held_ = array;
  const Metadata& metadata = array.state().metadata;
  const ArrayDesc own = array.state().region().desc();
  const Encoding encoding = {metadata.type,        metadata.fill,
                             metadata.fill_stated, metadata.order.to_shape(),
                             metadata.swapped,     metadata.codecs.settings(),
                             own.locator_memory,   own.read_memory,
                             own.transfer_copies};
  encoding_ = neighbour != nullptr && neighbour->encoding() == encoding
                  ? neighbour->encoding_
                  : std::make_shared<Encoding>(encoding);
  extents_.reserve(3 * static_cast<std::size_t>(own.grid.rank()));
  for (const Dims* dims : {&own.grid.shape, &own.grid.chunks, &own.grid.shards})
    extents_.insert(extents_.end(), dims->begin(), dims->end());
  codec_ = own.codec;
  max_encoded_ = own.max_encoded;
  index_size_ = own.index_size;
}

Array ViewLeaf::open(Call& call) const {
  if (held_) return *held_;
  const auto reopen = [&] {
    Array array = opener_->open(number_, call);
    const Metadata& metadata = array.state().metadata;
    if (metadata.view || description_of(metadata) != description_ ||
        !std::ranges::equal(metadata.grid.shape, grid().shape, std::greater_equal())) {
      fail(ErrorKind::changed, "{}: has changed since it was opened. Open it again.",
           array.state().store->name());
    }
    return array;
  };
  return *opener_->cache.get({static_cast<std::int64_t>(number_), 0}, reopen,
                             [](const Array& array) { return array.state().memory(); });
}

Location ViewLeaf::location() const {
  return held_ ? held_->state().location : opener_->location(number_);
}

Grid ViewLeaf::grid() const {
  const auto rank = std::ssize(extents_) / 3;
  const auto part = [&](int at) {
    return Shape(extents_.begin() + at * rank, extents_.begin() + (at + 1) * rank);
  };
  const Dims order(encoding_->order);
  return {part(0), part(1), part(2), order, order, encoding_->type.size};
}

Metadata ViewLeaf::layout() const {
  return {.type = encoding_->type,
          .grid = grid(),
          .order = Dims(encoding_->order),
          .swapped = encoding_->swapped,
          .fill = encoding_->fill};
}

ArrayDesc ViewLeaf::desc(const Mapping& mapping) const {
  ArrayDesc desc = {.grid = grid(),
                    .window = mapping.window,
                    .codec = codec_,
                    .max_encoded = max_encoded_,
                    .index_size = index_size_,
                    .locator_memory = encoding_->locator_memory,
                    .read_memory = encoding_->read_memory,
                    .transfer_copies = encoding_->transfer_copies,
                    .variable = encoding_->type.variable(),
                    .stored = true,
                    .raw = encoding_->codecs.empty(),
                    .remote = summary().remote};
  if (desc.grid.rank() == 0) {
    desc.grid.insert_axis(0);
    desc.window = Window::at(Dims(1, 0));
  }
  return desc;
}

ViewPointer tree_of(const Array& array) {
  const ViewPointer& own = array.state().metadata.view;
  return own ? own : std::make_shared<ViewLeaf>(array);
}

ViewPointer rearranged(ViewPointer child, const Dims& axes, const Window& window) {
  return std::make_shared<RearrangingNode>(std::move(child), axes.to_shape(),
                                           window.start.to_shape(), window.step.to_shape());
}

ViewPointer converted(ViewPointer child, Conversion conversion) {
  if (conversion.is_identity()) return child;
  return std::make_shared<ConvertingNode>(std::move(child), std::move(conversion));
}

ViewPointer concatenated(std::vector<ViewPointer> children, int axis, const Shape& extents) {
  return std::make_shared<JoiningNode>(std::move(children), axis, extents, /*is_new_axis=*/false);
}

ViewPointer stacked(std::vector<ViewPointer> children) {
  const Shape extents(children.size(), 1);
  return std::make_shared<JoiningNode>(std::move(children), 0, extents, /*is_new_axis=*/true);
}

}  // namespace headrace
