#include "engine/sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "codec/numbers.h"
#include "engine/read.h"
#include "engine/source/object_listing.h"

namespace headrace {
namespace {

// Enough for a percentile such as 99.5 to rest on dozens of values, and quick to sort.
constexpr std::int64_t kSampleSize = 1 << 14;
// The sample, and a sorted copy that the caller may make.
constexpr std::uint64_t kSampleMemory = 2 * kSampleSize * sizeof(double);
// A sample decodes this share of the region, within the bounds below. So it costs little beside
// writing the region, even for the many small images of a plate.
constexpr std::int64_t kSampledShare = 16;
constexpr std::int64_t kMinSampledBytes = 2 * kMiB;
constexpr std::int64_t kMaxSampledBytes = 8 * kMiB;
// Each chunk may cost a request or two, one after another.
constexpr std::int64_t kMaxSampledChunks = 8;
// The listing is wanted only for its largest object, so it gets the least memory.
constexpr std::uint64_t kSampleListingLimit = 0;

// Passes each finite value that is not missing to a function. For one thread.
class NumberReceiver final : public Receiver {
 public:
  NumberReceiver(const Metadata& array, std::span<const Fill> missing,
                 std::function<void(double)> add)
      : array_(array), missing_(missing), add_(std::move(add)) {}

  void put(const Box& box, const Values& values) override {
    const int last = box.rank() - 1;
    Dims rows = box.shape();
    rows[last] = 1;
    Values run = values;
    run.strides = Dims(1, values.strides[last]);
    for (std::int64_t row = 0; row < rows.product(); ++row) {
      const std::int64_t start = values.offset + dot(unravel(row, rows), values.strides);
      for (std::int64_t i = 0; i < box.extent(last); i += kNumberBatch) {
        run.offset = start + i * run.strides[0];
        put_run(run, std::min<std::int64_t>(box.extent(last) - i, kNumberBatch));
      }
    }
  }
  void absent(const Box& box) override {
    put(box, repeated(array_.fill.value().data(), box.rank()));
  }

 private:
  void put_run(const Values& run, std::int64_t count) const {
    const DataType& type = array_.type;
    std::array<double, kNumberBatch> numbers;
    std::array<std::byte, sizeof numbers> packed;
    copy_values(
        {.planes = {packed.data()}, .strides = Dims(1, static_cast<std::int64_t>(type.size))}, run,
        Dims(1, count), type);
    cast_numbers({type.kind, type.size}, packed.data(), kDouble, numbers.data(),
                 static_cast<std::size_t>(count));
    for (std::int64_t i = 0; i < count; ++i) {
      const auto is_this = [&](const Fill& marker) {
        return std::ranges::equal(marker.value(), Bytes(&packed[i * type.size], type.size));
      };
      if (std::isfinite(numbers[i]) && std::ranges::none_of(missing_, is_this)) add_(numbers[i]);
    }
  }

  const Metadata& array_;
  const std::span<const Fill> missing_;
  const std::function<void(double)> add_;
};

// The region with steps that leave at most `values` in each chunk. They are odd, so that they do
// not alias with a pattern such as a camera's colour filter.
ArrayRegion thinned(ArrayRegion region, const Dims& in_chunk, std::int64_t values) {
  Dims& step = region.window.step;
  const auto left = [&](const Dims& extents) {
    return each_axis(step.rank(), [&](int a) { return ceil_div(extents[a], step[a]); });
  };
  for (Dims kept = in_chunk; kept.product() > values; kept = left(in_chunk)) {
    std::int64_t& longest = step[static_cast<int>(std::ranges::max_element(kept) - kept.begin())];
    longest = (longest + longest / 8 + 2) | 1;
  }
  region.count = left(region.count);
  return region;
}

// Returns the grid positions of a stratified sample of the chunks. The place within each stratum
// advances by the golden ratio, so that the chunks do not line up in a column.
std::vector<Dims> spread_chunks(const Box& chunks, std::int64_t count) {
  std::vector<Dims> picked;
  const std::int64_t stratum = chunks.volume() / count;
  const std::int64_t rest = chunks.volume() % count;
  for (std::int64_t i = 0; i < count; ++i) {
    const double place = std::fmod(0.5 + static_cast<double>(i) * std::numbers::phi, 1);
    const auto within = static_cast<std::int64_t>(place * static_cast<double>(stratum));
    const Dims offset = unravel(i * stratum + std::min(i, rest) + within, chunks.shape());
    picked.push_back(each_axis(offset.rank(), [&](int a) { return chunks.lo[a] + offset[a]; }));
  }
  return picked;
}

// Returns the grid position of the largest chunk in the region's largest object, if any is stored.
// A chunk of mere background is absent, or compresses to next to nothing.
std::optional<Dims> largest_chunk(const ArrayRegion& region, Call& call) {
  const ObjectListing listing = list_objects(region, /*details=*/true, kSampleListingLimit, call);
  if (listing.largest_size == 0) return std::nullopt;
  const ObjectPointer object =
      open_object(*region.store, *region.metadata, listing.largest_object, {}, call);
  std::optional<Dims> largest;
  std::uint64_t largest_size = 0;
  const auto compare = [&](const Box& /*part*/, const Dims& chunk) {
    const std::uint64_t size =
        object->find(region.grid.slot_of(chunk)).value_or(ByteRange{0, 0}).size;
    if (size <= largest_size) return;
    largest = chunk;
    largest_size = size;
  };
  region.window.for_each_cell(region.in_object(listing.largest_object), region.grid.chunks,
                              compare);
  return largest;
}

// Reads the region's values in these chunks, one step at a time. It runs no pass, since that would
// report progress.
void read_chunks(const ArrayRegion& region, const std::vector<Dims>& chunks, Receiver& receiver,
                 Executor& executor) {
  const Schedule& schedule = executor.schedule();
  const Occupancy unknown;
  StoredSource source(region, unknown, schedule.source, schedule.concurrency.cached,
                      executor.call());
  Workspace workspace(executor.reservation(), executor.call());
  for (const Dims& chunk : chunks) {
    const Box part = region.window.in_cell(region.all(), chunk, region.grid.chunks);
    if (part.empty()) continue;
    Walk steps = source.steps(part);
    for (Box step; steps.next(step);) {
      executor.call().check();
      PrefetchBuffer fetched;
      if (source.fetches()) source.fetch(step, fetched, executor.reservation());
      source.read(step, source.fetches() ? &fetched : nullptr, receiver, workspace);
    }
  }
}

}  // namespace

Sample sample_region(const ArrayRegion& region, std::span<const Fill> missing, JobGroup& jobs) {
  if (region.all().empty()) return {.from_all_chunks = true};
  const Metadata& array = *region.metadata;
  const Dims& extents = region.grid.chunks;
  // The chunks are read one at a time, so the plan is that for the first.
  Job job = read_job(region);
  job.count =
      each_axis(extents.rank(), [&](int a) { return std::min(extents[a], region.count[a]); });
  job.held = kSampleMemory;
  const Schedule schedule = jobs.plan(job);
  Executor executor(job, schedule, jobs, "sampling");

  const auto size = static_cast<std::int64_t>(array.type.size);
  const std::int64_t bytes =
      std::clamp(region.all().volume() / kSampledShare * size, kMinSampledBytes, kMaxSampledBytes);
  const Box chunks = region.window.cells(region.all(), extents);
  const std::int64_t count = std::clamp<std::int64_t>(bytes / size / extents.product(), 1,
                                                      std::min(kMaxSampledChunks, chunks.volume()));
  Sample sample = {.from_all_chunks = count == chunks.volume()};
  std::vector<double>& values = sample.values;
  values.reserve(kSampleSize + 2);
  NumberReceiver all(array, missing, [&](double value) { values.push_back(value); });
  read_chunks(thinned(region, job.count, kSampleSize / count), spread_chunks(chunks, count), all,
              executor);
  if (std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) return sample;

  const std::optional<Dims> largest = largest_chunk(region, jobs.call());
  if (!largest) return sample;
  double least = INFINITY;
  double greatest = -INFINITY;
  NumberReceiver extremes(array, missing, [&](double value) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  });
  read_chunks(region, {*largest}, extremes, executor);
  if (least <= greatest) values.insert(values.end(), {least, greatest});
  return sample;
}

}  // namespace headrace
