#include "loader/read_costs.h"

#include "engine/source/chunk_probe.h"
#include "engine/source/object_listing.h"
#include "plan/concurrency.h"
#include "plan/steps.h"

namespace headrace::loading {
namespace {

// A larger chunk is read through a buffer of this size, or by the worker that decodes it.
constexpr std::size_t kLargestSampleFetch = 8 * kMiB;
// Up to this size, StoredSource fetches a chunk whole.
constexpr std::size_t kFetchedWhole = 1 * kMiB;
// The files whose indexes a library may hold at one time.
constexpr std::size_t kFilesIndexed = 4;
// Less than this is read at the same cost as this much.
constexpr std::size_t kSmallestRead = 4 * kKiB;

template <typename Number>
void raise_to(Number& most, Number value) {
  most = std::max(most, value);
}

}  // namespace

Reading reading_of(const Region& region, const Dims& span) {
  Side side = region.side();
  side.largest_fetch = kLargestSampleFetch;
  if (side.remote && region.metadata->codecs.size() <= kFetchedWhole) side.codec.can_cut = false;
  Reading reading = plan_reading(side, span, region.metadata->type.size);
  // Finding a chunk in a remote file takes requests of its own.
  reading.shares_objects |= side.remote && region.metadata->locator != nullptr;
  return reading;
}

Appetite appetite_of(const Column& column, const Cells& cells, Call& call) {
  Appetite appetite;
  const std::vector<FieldArray>& arrays = column.arrays();
  std::int64_t objects = 0;
  bool keeps_objects = false;
  for (std::size_t store = 0; store < arrays.size(); ++store) {
    call.check();
    const Region region = arrays[store].region();
    appetite.first_objects.push_back(objects);
    if (region.all().empty()) continue;
    if (region.grid.objects_along.product() > INT64_MAX - objects) {
      fail(ErrorKind::invalid_argument, "these stores hold too many chunks to number");
    }
    objects += region.grid.objects_along.product();
    if (column.stored_type().variable() && appetite.characters == 0) {
      appetite.characters = std::max(probed_side(region, {}, call).characters, 1.0);
    }
    Job job = {.count = region.count, .source = region.side()};
    const Side& side = job.source;
    job.source.characters = appetite.characters;

    const Dims cell = cells.extents(store);
    const Dims last = column.corner(each_axis(cell.rank(), [&](int a) { return cell[a] - 1; }));
    Reading reading = reading_of(
        region, each_axis(last.rank(), [&](int a) { return last[a] + column.extents()[a]; }));
    raise_to(appetite.fetch_cell, std::exchange(reading.fetch_size, 0));
    keeps_objects |= reading.shares_objects;
    Demand demand;
    add_reading(job, side, reading, 1, demand);
    raise_to(appetite.fixed,
             static_cast<double>(side.locator_memory * std::min(arrays.size(), kFilesIndexed)));
    raise_to(appetite.worker.buffers, demand.worker.each.buffers);
    raise_to(appetite.worker.overhead, demand.worker.each.overhead);
    raise_to(appetite.request.buffers, demand.request.each.buffers);
    raise_to(appetite.request.overhead, demand.request.each.overhead);
    raise_to(appetite.object, demand.cached.each.overhead);
    appetite.decodes |= !side.raw || side.remote || column.stored_size() < kSmallestRead;
    (side.remote ? appetite.remote : appetite.opens_files) = true;
    if (!side.remote) continue;

    const Reading alone = reading_of(region, column.extents());
    raise_to(appetite.fetch_alone, alone.fetch_size);
    const auto requests = static_cast<double>(
        region.window.count_cells(Box::of(column.extents()), alone.steps.back()));
    appetite.requests_per_sample =
        store == 0 ? requests : std::min(appetite.requests_per_sample, requests);
  }
  if (keeps_objects) appetite.objects = objects;
  return appetite;
}

}  // namespace headrace::loading
