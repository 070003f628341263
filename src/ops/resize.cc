#include "ops/resize.h"

#include <list>
#include <utility>

#include "format/n5_block.h"
#include "format/node.h"
#include "ops/array_state.h"
#include "ops/transfer.h"

namespace headrace {
namespace {

// The rewriting of one box, planned.
struct Rewrite {
  Rewrite(const Region& box, Origin::Blank blank, Ration& ration)
      : region(box), origin(region, blank), transfer(origin, region, false, ration) {}

  Region region;
  Origin origin;
  Transfer transfer;
};

// Erases what lies outside `shape`, one axis after another.
void plan_erasing(Region rest, const Shape& shape, Ration& ration, std::list<Rewrite>& rewrites) {
  for (int axis = 0; axis < rest.grid.rank(); ++axis) {
    if (shape[axis] >= rest.count[axis]) continue;
    Region cut = rest;
    cut.window.start[axis] = shape[axis];
    cut.count[axis] -= shape[axis];
    rest.count[axis] = shape[axis];
    if (!cut.all().empty()) rewrites.emplace_back(cut, Origin::Blank::fill, ration);
  }
}

// Not every reader goes by a block's header, so the blocks in which an edge moves are cut anew.
void plan_recutting(const Region& resized, const Dims& old_shape, Ration& ration,
                    std::list<Rewrite>& rewrites) {
  const Grid& grid = resized.grid;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    Region edge = resized;
    edge.count =
        each_axis(grid.rank(), [&](int a) { return std::min(old_shape[a], grid.shape[a]); });
    edge.window.start[axis] = std::exchange(edge.count[axis], 1);
    if (old_shape[axis] != grid.shape[axis] && edge.window.start[axis] % grid.chunks[axis] != 0 &&
        !edge.all().empty()) {
      rewrites.emplace_back(edge, Origin::Blank::unchanged, ration);
    }
  }
}

}  // namespace

void resize_array(Store& store, const Shape& shape, Ration& ration,
                  FunctionRef<void(const Metadata&)> on_stored) {
  // Another handle may have grown the array.
  const Metadata old = require_array(store, ration.call());
  std::list<Rewrite> rewrites;
  plan_erasing({store, old}, shape, ration, rewrites);
  Metadata resized = old;
  if (header_size(old) > 0) {
    const Shape chunks = old.grid.chunks.to_shape();
    resized.grid = Grid(shape, chunks, chunks, old.order, old.order, old.type.size);
    plan_recutting({store, resized}, old.grid.shape, ration, rewrites);
  }
  // The shape comes first, so that a crash in between leaves hidden values rather than holes.
  on_stored(store_shape(store, old, shape, ration.sync(), ration.call()));
  for (Rewrite& rewrite : rewrites) rewrite.transfer.run("resizing");
}

}  // namespace headrace
