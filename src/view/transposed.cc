#include "view/transposed.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "engine/journal/source_version_log.h"
#include "format/locator.h"
#include "view/array_view.h"

namespace headrace {
namespace {

Dims permuted(const Dims& dims, const std::vector<int>& order) {
  return each_axis(dims.rank(), [&](int axis) { return dims[order[axis]]; });
}

// Maps the object numbers of the transposed grid to the objects of the original array. Journals
// store the version that it gives, so a copy could not resume with a ViewNode in its place.
class TransposingLocator final : public Locator {
 public:
  TransposingLocator(Array array, std::vector<int> order)
      : array_(std::move(array)), order_(std::move(order)) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    // Nobody else holds the object yet, so it can be moved from.
    StoredObject stored = std::move(*std::const_pointer_cast<StoredObject>(
        open_object(store(), original(), original_number(number), options, call)));
    if (stored.extents) stored.extents = permuted(*stored.extents, order_);
    return stored;
  }

  std::optional<std::string> name(std::int64_t number) const override {
    return array_.state().region().object_name(original_number(number));
  }

  void list(Visitor visit, Call& call) const override {
    const Dims along = original().grid.objects_along;
    const Dims strides = c_strides(permuted(along, order_));
    const auto note = [&](const Dims& position, std::uint64_t size) {
      visit(dot(permuted(position, order_), strides), size);
    };
    if (original().locator) {
      const auto renumber = [&](std::int64_t number, std::uint64_t size) {
        note(unravel(number, along), size);
      };
      return original().locator->list(renumber, call);
    }
    // Every object is reported as present, since only opening one shows for certain that it is
    // absent.
    const auto size =
        static_cast<std::uint64_t>(original().grid.slots()) * original().codecs.size();
    for (std::int64_t number = 0; number < along.product(); ++number) {
      if (number % 1024 == 0) call.check();
      note(unravel(number, along), size);
    }
  }

  std::string version(Call& call) const override {
    if (original().locator) return original().locator->version(call);
    const ArrayRegion region = array_.state().region();
    region.require_current(call);
    std::uint64_t sum = 0;
    const auto add = [&](const Entry& entry) {
      if (original().keys.position(entry.key, original().grid.objects_along)) {
        sum += fingerprint(entry.version, fingerprint(entry.key));
      }
      return true;
    };
    const std::string prefix = original().keys.prefix({});
    if (!store().list({.prefix = prefix, .details = true}, add, call) &&
        !store().traits().immutable)
      sum = query_digest(region, nullptr, 0, call);
    return std::to_string(sum);
  }

  std::size_t memory() const override {
    return original().locator ? original().locator->memory() : 0;
  }

 private:
  const Metadata& original() const { return array_.state().metadata; }
  Store& store() const { return *array_.state().store; }
  std::int64_t original_number(std::int64_t number) const {
    const Grid& grid = original().grid;
    return dot(unravel(number, permuted(grid.objects_along, order_)),
               permuted(grid.object_strides, order_));
  }

  const Array array_;
  const std::vector<int> order_;
};

}  // namespace

Array transposed(const Array& array, const std::vector<int>& order) {
  auto state = std::make_shared<Array::State>(array.state());
  state->mode = Array::Mode::read;
  Metadata& metadata = state->metadata;
  Grid& grid = metadata.grid;
  for (Dims* dims : {&grid.shape, &grid.chunks, &grid.shards, &grid.strides, &grid.slots_along,
                     &grid.slot_strides, &grid.objects_along}) {
    *dims = permuted(*dims, order);
  }
  grid.object_strides = c_strides(grid.objects_along);
  for (std::int64_t& axis : metadata.order) axis = std::ranges::find(order, axis) - order.begin();
  for (std::size_t axis = 0; axis < metadata.dims.size(); ++axis) {
    metadata.dims[axis] = array.state().metadata.dims[order[axis]];
  }
  if (metadata.view) {
    Dims axes(grid.rank(), 0);
    for (int axis = 0; axis < grid.rank(); ++axis) axes[order[axis]] = axis;
    return make_view(array, metadata,
                     rearranged(metadata.view, axes, Window::at(Dims(grid.rank(), 0))));
  }
  metadata.watch = nullptr;
  metadata.locator = std::make_shared<TransposingLocator>(array, order);
  return Array(std::move(state));
}

}  // namespace headrace
