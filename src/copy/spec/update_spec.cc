#include "copy/spec/update_spec.h"

#include "base/fail.h"
#include "engine/selected_region.h"
#include "node/consolidation.h"
#include "node/open.h"
#include "node/resize.h"

namespace headrace::copying {
namespace {

// Throws if another writer has changed a shape since the append was planned.
void prepare_append(const Update& update, bool resumes, bool sync, Call& call) {
  for (const ArrayUpdate& array : update.arrays) {
    const Array::State& target = array.target.state();
    const Metadata stored = require_array(*target.store, call);
    if (!resumes) finish_resize(*target.store, stored, call);
    const Dims& shape = stored.grid.shape;
    const Dims largest =
        each_axis(shape.rank(), [&](int axis) { return std::max(shape[axis], array.shape[axis]); });
    // A resize erases what an unfinished append has written, together with the record.
    if (shape != target.metadata.grid.shape ||
        (!allow_values_up_to(*target.store, largest, sync, call) && resumes && shape != largest)) {
      fail(ErrorKind::changed, "{}: has been resized by someone else. Run the append again.",
           target.store->name());
    }
  }
}

void grow(const Update& update, const Location& destination, bool sync, Call& call) {
  std::vector<std::string> paths;
  for (const ArrayUpdate& array : update.arrays) {
    const Array::State& target = array.target.state();
    finish_resize(*target.store,
                  update_stored_shape(*target.store, target.metadata, array.shape, sync, call),
                  call);
    paths.push_back(array.path);
  }
  const Format format = update.arrays.front().target.state().metadata.format;
  if (paths.front().empty()) return refresh_consolidated(destination, format, sync, call);
  refresh_consolidated(destination, paths, format, {.durable = sync}, call);
}

}  // namespace

CopySpec build_update_spec(const ArrayOrGroup& source, const ArrayOrGroup& destination,
                           const Update& update, bool appends) {
  CopySpec spec;
  spec.source_store = std::visit([](const auto& node) { return node.state().store; }, source);
  spec.source = spec.source_store->name();
  for (const ArrayUpdate& array : update.arrays) {
    const Array::State& target = array.target.state();
    if (appends && target.metadata.format == Format::npy) {
      fail(ErrorKind::unsupported, "{}: a .npy file cannot grow. Copy it to Zarr for that.",
           target.store->name());
    }
    auto metadata = std::make_shared<Metadata>(target.metadata);
    check_shape(array.shape, metadata->type.size);
    metadata->grid = metadata->grid.with_shape(array.shape);
    metadata->watch = nullptr;
    // This refuses an offset that lies outside the array.
    const SelectedRegion region(ArrayRegion(*target.store, *metadata), array.at,
                                array.source.shape());
    spec.arrays.push_back({array.path, array.source, {}, std::move(metadata), array.at});
    spec.memory += 3 * target.memory();
  }
  if (!appends) return spec;
  const Location location =
      std::visit([](const auto& node) { return node.location(); }, destination);
  spec.append = {[update](bool resumes, bool sync, Call& call) {
                   prepare_append(update, resumes, sync, call);
                 },
                 [update, location](bool sync, Call& call) { grow(update, location, sync, call); }};
  return spec;
}

}  // namespace headrace::copying
