#include "headrace/pick.h"

#include <optional>

#include "cache/cached_read.h"
#include "engine/selected_region.h"
#include "headrace/text.h"
#include "node/array_state.h"
#include "node/indexing/picked_region.h"

namespace headrace {
namespace {

using PickBatch = FunctionRef<void(const Picks& picks, std::int64_t offset)>;

// Checks that the view fits the picks, and returns its strides. Empty if the picks select nothing.
template <typename Void>
std::optional<Shape> checked_strides(const Array& array, const Picks& picks,
                                     const BasicView<Void>& view) {
  const Shape shape = PickedRegion::checked_shape(array.state().region(), picks);
  if (view.type != array.type() || view.shape != shape ||
      (!view.strides.empty() && view.strides.size() != shape.size())) {
    fail(ErrorKind::invalid_argument, "{}: the picks make {} of {}, but the view has {} of {}",
         array.state().store->name(), format_shape(shape), array.type().name(),
         format_shape(view.shape), view.type.name());
  }
  const Dims strides = strides_of(view);
  if (Box::of(Dims(shape)).empty()) return std::nullopt;
  return strides.to_shape();
}

// Halves the longest list until none has more than `max_length` indices. Visits the batches in
// order, each with the byte offset of its values.
void in_batches(const Picks& picks, const Shape& strides, std::size_t max_length,
                std::int64_t offset, PickBatch visit) {
  const auto length = [&](std::size_t axis) {
    const auto* indices = std::get_if<Indices>(&picks.axes[axis]);
    return indices != nullptr ? indices->size() : 0;
  };
  std::size_t longest = 0;
  for (std::size_t axis = 1; axis < picks.axes.size(); ++axis) {
    if (length(axis) > length(longest)) longest = axis;
  }
  if (length(longest) <= max_length) return visit(picks, offset);
  const bool pointwise = picks.pairing == Picks::Pairing::pointwise;
  const std::size_t half = length(longest) / 2;
  for (const std::size_t start : {std::size_t{0}, half}) {
    Picks part = picks;
    for (std::size_t axis = 0; axis < part.axes.size(); ++axis) {
      auto* indices = std::get_if<Indices>(&part.axes[axis]);
      if (indices == nullptr || !(pointwise || axis == longest)) continue;
      *indices = start == 0 ? indices->first(half) : indices->subspan(half);
    }
    const std::int64_t skipped =
        static_cast<std::int64_t>(start) * strides[pointwise ? 0 : longest];
    in_batches(part, strides, max_length, offset + skipped, visit);
  }
}

// The length of the longest list whose points fit the memory limit.
std::size_t max_list_length(const Picks& picks, const JobGroup& jobs) {
  const auto lists = picks.pairing == Picks::Pairing::pointwise
                         ? 1
                         : std::ranges::count(picks.axes, true, [](const auto& pick) {
                             return std::holds_alternative<Indices>(pick);
                           });
  // The points get a quarter of the limit, which leaves the rest for chunks.
  const std::uint64_t memory = jobs.limits().memory() / 4;
  // Each batch is planned, and decodes its chunks, on its own, so tiny ones would be slow.
  constexpr std::size_t kMinBatchLength = 1024;
  return std::max<std::size_t>(memory / PickedRegion::kBytesPerPoint / lists, kMinBatchLength);
}

class PickedReceiver final : public Receiver {
 public:
  PickedReceiver(const PickedRegion& picked, const MutableValues& result, StringArena* characters)
      : picked_(picked), result_(result), characters_(characters) {}

  void put(const Box& box, const Values& values) override {
    picked_.gather(box, values, result_, characters_);
  }
  void absent(const Box& box) override {
    put(box, repeated(picked_.region().metadata->fill.value().data(), box.rank()));
  }

 private:
  const PickedRegion& picked_;
  const MutableValues result_;
  StringArena* const characters_;
};

// A .npy file is changed in place, so each point is a write of its own. The last one syncs them.
void write_each_point(const Array& array, const Picks& picks, const View& values,
                      const Shape& strides, Call& call) {
  View slices = {.type = values.type, .swapped = values.swapped};
  std::size_t result_axis = picks.pairing == Picks::Pairing::pointwise ? 1 : 0;
  std::int64_t left = result_axis == 1 ? values.shape[0] : 1;
  for (const auto& pick : picks.axes) {
    if (std::holds_alternative<Slice>(pick)) {
      slices.shape.push_back(values.shape[result_axis]);
      slices.strides.push_back(strides[result_axis++]);
    } else if (picks.pairing == Picks::Pairing::outer) {
      left *= values.shape[result_axis++];
    }
  }
  in_batches(picks, strides, 1, 0, [&](const Picks& point, std::int64_t offset) {
    call.check();
    Selection selection;
    for (const auto& pick : point.axes) {
      const auto* indices = std::get_if<Indices>(&pick);
      if (indices != nullptr) {
        selection.emplace_back(indices->front());
      } else {
        selection.emplace_back(std::get<Slice>(pick));
      }
    }
    slices.data = static_cast<const std::byte*>(values.data) + offset;
    RunOptions run = {static_cast<const Limits&>(call.options())};
    if (--left > 0) run.sync = false;
    array.write(selection, slices, run);
  });
}

}  // namespace

Stats read_picked(const Array& array, const Picks& picks, const MutableView& out,
                  const RunOptions& run) {
  Call call(run);
  JobGroup jobs(call, "read");
  const auto strides = checked_strides(array, picks, out);
  if (!strides) return jobs.monitor().stats();
  const auto characters = string_arena_for(out);
  const Array::State& state = array.state();
  const auto read = [&](const Picks& batch, std::int64_t offset) {
    const PickedRegion picked(state.region(), batch, *strides, call);
    PickedReceiver receiver(
        picked,
        {.planes = {static_cast<std::byte*>(out.data)}, .swapped = out.swapped, .offset = offset},
        characters.get());
    read_values(picked.region(), state.store, receiver, jobs, picked.request());
  };
  in_batches(picks, *strides, max_list_length(picks, jobs), 0, read);
  return jobs.monitor().stats();
}

Stats write_picked(const Array& array, const Picks& picks, const View& values,
                   const RunOptions& run) {
  const Array::State& state = array.state();
  require_writable(state);
  Call call(run);
  JobGroup jobs(call, "write", state.store->folder().value_or(""));
  const auto strides = checked_strides(array, picks, values);
  if (!strides) return jobs.monitor().stats();
  const auto write = [&](const Picks& batch, std::int64_t offset) {
    merge_picked(PickedRegion(state.region(), batch, *strides, call),
                 {.planes = {static_cast<const std::byte*>(values.data)},
                  .swapped = values.swapped,
                  .offset = offset},
                 jobs);
  };
  // An array inside a file has no objects to merge the points into.
  if (state.metadata.locator) {
    write_each_point(array, picks, values, *strides, call);
  } else {
    in_batches(picks, *strides, max_list_length(picks, jobs), 0, write);
  }
  return jobs.monitor().stats();
}

}  // namespace headrace
