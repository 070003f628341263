// Loader: reads batches of samples from many stores, in a reproducible order and within a memory
// limit.
//
// How the parts work together:
// - Loader::open() builds the StoreCatalog, which never changes. It numbers the samples
//   (SampleIndex). For each field, it knows where a sample lies (FieldLayout), and which samples
//   start in the same chunks (ChunkGroups).
// - For an epoch, the SampleOrder says which sample comes at each *position*, and the PrefetchPlan
//   divides the memory. The order never depends on the plan.
// - Each sample of each field moves in two stages. A CoalescedRead decodes it into a *slot*,
//   together with later samples of its chunk group. A *delivery* then converts it from the slot
//   into its batch.
// - A FieldQueue tracks those stages for one field, and the BatchScheduler chooses among the fields
//   and holds the batches. Neither has a thread or a lock: the Prefetcher runs their work.
//
// Scheduling policy: an epoch has one WorkerGroup. A worker first starts as many fetches from
// remote stores as the plan allows, on the I/O pool. Its step is then a delivery if one is ready,
// since that frees slots, and otherwise one step of a read. New reads start in the order of their
// positions, for the field that is furthest behind. When the slots and the batches are full, the
// workers return to their pool until the caller takes a batch.
#include "headrace/loader.h"

#include "base/os/os.h"
#include "headrace/text.h"
#include "loader/prefetcher.h"
#include "runtime/progress_meter.h"

namespace headrace {

struct Loader::State {
  State(const std::vector<Input>& stores, const LoaderOptions& options, Call& call)
      : catalog(stores, options, call),
        share(loading::RankShare::of_rank(catalog.samples_per_epoch(), catalog.options())) {}

  loading::StoreCatalog catalog;
  loading::RankShare share;
};

struct Loader::Epoch::State {
  State(loading::EpochSpec spec, Call& call)
      : prefetcher(std::make_shared<loading::Prefetcher>(std::move(spec), call)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (prefetcher->inherited()) {
      // Never destroyed, since that would wait for threads which are not in this process.
      static_cast<void>(new (std::nothrow) std::shared_ptr(std::move(prefetcher)));
    } else {
      prefetcher->stop();
    }
  }

  std::shared_ptr<loading::Prefetcher> prefetcher;
};

namespace {

using loading::EpochSpec;
using loading::SampleOrder;
using loading::StoreCatalog;

// read() and read_all() fill their one batch in slices of about this size. Smaller slices report
// progress more often, and larger ones need less scheduling.
constexpr std::size_t kSliceSize = 4 * kMiB;
// Bounds the bookkeeping for a slice of tiny samples.
constexpr double kMaxSliceSamples = 4096;

void require_samples(const std::vector<std::int64_t>& indices, std::int64_t size) {
  for (const std::int64_t index : indices) {
    if (index >= 0 && index < size) continue;
    fail(ErrorKind::out_of_range, "there is no sample {}: the loader has {}", index, size);
  }
}

double sample_bytes(const StoreCatalog& catalog) {
  double bytes = 0;
  for (const StoreCatalog::Field& field : catalog.fields()) bytes += field.layout.size();
  return bytes;
}

// The number of samples in a slice. The scheduler treats each slice as a batch.
std::int64_t slice_size(const StoreCatalog& catalog) {
  return static_cast<std::int64_t>(
      std::clamp(kSliceSize / sample_bytes(catalog), 1.0, kMaxSliceSamples));
}

// Runs a whole epoch into one batch.
Loader::Batch read_single_batch(EpochSpec spec, const RunOptions& run) {
  Call call(run);
  const std::int64_t count = spec.order.share().used;
  const double sample_size = sample_bytes(*spec.catalog);
  const double size_with_index = sample_size + sizeof(std::int64_t);
  if (size_with_index * static_cast<double>(count) > static_cast<double>(os::usable_memory())) {
    fail(ErrorKind::memory,
         "{} samples of {} do not fit in this machine's {}. Load them in batches.", count,
         format_size(static_cast<std::uint64_t>(sample_size)), format_size(os::usable_memory()));
  }
  Loader::Batch whole;
  whole.indices.reserve(static_cast<std::size_t>(count));
  for (const StoreCatalog::Field& field : spec.catalog->fields()) {
    const auto& memory = spec.single_batch.emplace_back(std::make_shared<loading::BatchMemory>(
        field.layout.size() * count, field.layout.stored_type().variable()));
    whole.values.emplace_back(memory, memory->data());
  }
  const struct ScopedPrefetcher {
    std::shared_ptr<loading::Prefetcher> prefetcher;
    ~ScopedPrefetcher() { prefetcher->stop(); }
  } running = {std::make_shared<loading::Prefetcher>(std::move(spec), call)};
  const Call::MemoryHeldScope holding;

  const auto size = static_cast<std::uint64_t>(sample_size);
  ProgressMeter progress(call, "loading", count * size);
  const auto tick = [&] {
    call.check();
    progress.report_if_due([&] { return running.prefetcher->held(); });
  };
  while (const auto slice = running.prefetcher->next(call, tick)) {
    whole.indices.insert(whole.indices.end(), slice->indices.begin(), slice->indices.end());
    progress.advance(slice->indices.size() * size);
    tick();
  }
  progress.report_end(running.prefetcher->held());
  return whole;
}

}  // namespace

Loader::Loader(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Loader Loader::open(const std::vector<Input>& stores, const LoaderOptions& options,
                    const RunOptions& run) {
  Call call(run);
  CallLimits limits(call, "loader");
  const auto state = std::make_shared<const State>(stores, options, call);
  const EpochSpec spec = {
      {state, &state->catalog},
      SampleOrder(state->catalog, state->catalog.options().shuffle, 0, state->share)};
  // Plan once, only to refuse a limit that is too small. Each epoch gives its own warnings.
  const Call silent(RunOptions{static_cast<const Limits&>(run)});
  plan_prefetch(state->catalog, spec.order, spec.sample_sizes(), limits, silent);
  return Loader(state);
}

std::vector<Loader::Column> Loader::columns() const {
  std::vector<Column> columns;
  for (const auto& field : state_->catalog.fields()) columns.push_back(field.layout.description());
  return columns;
}

std::int64_t Loader::samples() const { return state_->catalog.samples().size(); }
std::int64_t Loader::batches() const { return state_->share.batches; }
std::int64_t Loader::window() const { return state_->catalog.window(); }
std::uint64_t Loader::fingerprint() const { return state_->catalog.fingerprint(); }

std::vector<Shape> Loader::locate(const std::vector<std::int64_t>& indices) const {
  require_samples(indices, samples());
  const loading::SampleIndex& sample_index = state_->catalog.samples();
  const LoaderOptions& options = state_->catalog.options();
  std::vector<Shape> places;
  for (const std::int64_t index : indices) {
    const std::size_t store = sample_index.store_of(index);
    Shape& place = places.emplace_back(sample_index.position(store, index).to_shape());
    for (std::size_t i = 0; i < options.stride.size(); ++i) {
      place[*options.sample_ndim + i] *= options.stride[i];
    }
    place.insert(place.begin(), static_cast<std::int64_t>(store));
  }
  return places;
}

Loader::Epoch Loader::start(std::uint64_t epoch, std::int64_t first_batch, const RunOptions& run,
                            const std::vector<bool>& as_stored) const {
  const StoreCatalog& catalog = state_->catalog;
  if (first_batch < 0 || first_batch > batches()) {
    fail(ErrorKind::out_of_range, "an epoch has {} batches, so it cannot start at batch {}",
         batches(), first_batch);
  }
  if (!as_stored.empty() && as_stored.size() != catalog.fields().size()) {
    fail(ErrorKind::invalid_argument, "as_stored needs a value for each field");
  }
  Call call(run);
  return Epoch(std::make_shared<Epoch::State>(
      EpochSpec{{state_, &catalog},
                SampleOrder(catalog, catalog.options().shuffle, epoch, state_->share),
                first_batch,
                as_stored},
      call));
}

Loader::Batch Loader::read(std::vector<std::int64_t> indices, const RunOptions& run) const {
  require_samples(indices, samples());
  const StoreCatalog& catalog = state_->catalog;
  return read_single_batch(
      {{state_, &catalog}, SampleOrder(catalog, std::move(indices), slice_size(catalog))}, run);
}

Loader::Batch Loader::read_all(std::uint64_t epoch, const RunOptions& run) const {
  const StoreCatalog& catalog = state_->catalog;
  const Shuffle shuffle = catalog.options().random_patches ? Shuffle::exact : Shuffle::none;
  const auto share = loading::RankShare::whole(catalog.samples_per_epoch(), slice_size(catalog));
  return read_single_batch({{state_, &catalog}, SampleOrder(catalog, shuffle, epoch, share)}, run);
}

Loader::Epoch::Epoch(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::optional<Loader::Batch> Loader::Epoch::next(const RunOptions& run) const {
  if (state_->prefetcher->inherited()) return std::nullopt;
  Call call(run);
  return state_->prefetcher->next(call, [] {});
}

void Loader::Epoch::stop() const {
  if (!state_->prefetcher->inherited()) state_->prefetcher->stop();
}

Stats Loader::Epoch::stats() const {
  return state_->prefetcher->inherited() ? Stats() : state_->prefetcher->stats();
}

}  // namespace headrace
