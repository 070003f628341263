// Loader: reads batches of samples from many stores, in a reproducible order and within a memory
// limit.
//
// How the parts work together:
// - Loader::open() builds the StoreCatalog, which never changes. It numbers the samples
//   (SampleIndex). For each field, it knows where a sample lies (FieldLayout), and which samples
//   start in the same chunks (ChunkGroups).
// - SelectedSamples are those that the caller has chosen, and an EpochDivision shares them among
//   the ranks.
// - For an epoch, the SampleOrder says which sample comes at each *position*, and the PrefetchPlan
//   divides the memory. The order never depends on the plan.
// - Values move in two stages. A CoalescedRead decodes them into *slots*, and a SampleDelivery
//   converts them from there into their batch.
// - A FieldQueue tracks those stages for one field. In a SampleQueue a slot holds a sample, which
// is
//   read together with later ones of its chunk group. In a CellQueue it holds a decoded chunk,
//   which serves many overlapping patches.
// - The BatchScheduler chooses among the fields and holds the batches. It has no thread and no
// lock:
//   the Prefetcher runs its work.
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
#include "loader/validation.h"
#include "runtime/progress_meter.h"

namespace headrace {

struct Loader::State {
  using Selected = loading::SelectedSamples;

  State(const std::vector<Input>& stores, const LoaderOptions& options, Call& call)
      : catalog(std::make_shared<loading::StoreCatalog>(stores, options, call)),
        division(0, options.world_size, options),
        rank(options.rank) {
    const auto is_remote = [](const auto& field) { return field.read_costs.remote; };
    if (options.cache && std::ranges::any_of(catalog->fields(), is_remote)) {
      cache_folder.emplace(*options.cache, options.cache_size, call);
      dataset = catalog->origin();
      DiskCache(*cache_folder, dataset, 0, 0).shrink_to_fit(call);
    }
    select({});
  }

  void select(SampleSelection selection) {
    selected = std::make_shared<Selected>(*catalog, std::move(selection));
    divide({selected->per_epoch(), division.world_size(), catalog->options()}, rank);
  }

  void divide(loading::EpochDivision among, std::int64_t own_rank) {
    division = std::move(among);
    rank = own_rank;
    share = division.share_of(rank);
  }

  loading::EpochSpec spec(loading::SampleOrder order, std::uint64_t epoch) const {
    return {.catalog = catalog,
            .order = std::move(order),
            .disk_cache = cache_folder ? std::make_unique<DiskCache>(*cache_folder, dataset, epoch,
                                                                     *first_epoch)
                                       : nullptr};
  }

  std::shared_ptr<const loading::StoreCatalog> catalog;
  std::optional<CacheFolder> cache_folder;
  std::shared_ptr<const Selected> selected;
  // For the DiskCache. All loaders that share the catalog share these too.
  std::uint64_t dataset = 0;
  std::shared_ptr<std::atomic<std::uint64_t>> first_epoch =
      std::make_shared<std::atomic<std::uint64_t>>(UINT64_MAX);
  loading::EpochDivision division;
  std::int64_t rank;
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

void require_batch(std::int64_t batch, std::int64_t batches) {
  if (batch >= 0 && batch <= batches) return;
  fail(ErrorKind::out_of_range, "an epoch has {} batches, so it cannot start at batch {}", batches,
       batch);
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
Loader::Batch read_single_batch(EpochSpec spec, Call& call) {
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
  const StoreCatalog& catalog = *state->catalog;
  const EpochSpec spec = state->spec(
      SampleOrder(catalog, state->selected, catalog.options().shuffle, 0, state->share, call), 0);
  // Plan once, only to refuse a limit that is too small. Each epoch gives its own warnings.
  Call silent(RunOptions{static_cast<const Limits&>(run)});
  plan_prefetch(catalog, spec.order, 0, spec.sample_sizes(), limits, silent);
  return Loader(state);
}

Loader Loader::select(SampleSelection selection) const {
  const auto state = std::make_shared<State>(*state_);
  state->select(std::move(selection));
  return Loader(state);
}

Loader Loader::for_rank(std::int64_t rank, std::int64_t world_size) const {
  loading::require_valid_rank(rank, world_size);
  const auto state = std::make_shared<State>(*state_);
  state->divide({state->selected->per_epoch(), world_size, state->catalog->options()}, rank);
  return Loader(state);
}

Loader Loader::remainder(std::int64_t batches_done, std::int64_t rank,
                         std::int64_t world_size) const {
  loading::require_valid_rank(rank, world_size);
  require_batch(batches_done, batches());
  const auto state = std::make_shared<State>(*state_);
  state->divide(state->division.after(batches_done, world_size), rank);
  return Loader(state);
}

std::vector<Loader::Column> Loader::columns() const {
  std::vector<Column> columns;
  for (const auto& field : state_->catalog->fields()) columns.push_back(field.layout.description());
  return columns;
}

std::int64_t Loader::samples() const { return state_->selected->size(); }
std::int64_t Loader::batches() const { return state_->share.batches; }
std::int64_t Loader::window() const { return state_->catalog->window(); }
std::uint64_t Loader::fingerprint() const { return state_->catalog->fingerprint(); }

std::vector<Shape> Loader::locate(const std::vector<std::int64_t>& indices) const {
  const StoreCatalog& catalog = *state_->catalog;
  loading::require_samples(indices, catalog);
  std::vector<Shape> places;
  for (const std::int64_t index : indices) {
    const std::size_t store = catalog.samples().store_of(index);
    const Dims position = catalog.samples().position(store, index);
    Shape& place = places.emplace_back(position.to_shape());
    for (const StoreCatalog::Field& field : catalog.fields()) {
      const Dims corner = field.layout.box(store, position).lo;
      for (int i = 0; i < position.rank(); ++i) {
        const auto axis = static_cast<int>(field.layout.axes()[i]);
        if (axis >= 0) place[i] = corner[axis];
      }
    }
    place.insert(place.begin(), static_cast<std::int64_t>(store));
  }
  return places;
}

Loader::Epoch Loader::start(std::uint64_t epoch, std::int64_t first_batch, const RunOptions& run,
                            const std::vector<bool>& as_stored, bool supplied_memory) const {
  const StoreCatalog& catalog = *state_->catalog;
  require_batch(first_batch, batches());
  if (!as_stored.empty() && as_stored.size() != catalog.fields().size()) {
    fail(ErrorKind::invalid_argument, "as_stored needs a value for each field");
  }
  if (epoch < *state_->first_epoch) *state_->first_epoch = epoch;
  Call call(run);
  EpochSpec spec = state_->spec(
      SampleOrder(catalog, state_->selected, catalog.options().shuffle, epoch, state_->share, call),
      epoch);
  spec.first_batch = first_batch;
  spec.as_stored = as_stored;
  spec.supplied_memory = supplied_memory;
  return Epoch(std::make_shared<Epoch::State>(std::move(spec), call));
}

Loader::Batch Loader::read(std::vector<std::int64_t> indices, const RunOptions& run) const {
  const StoreCatalog& catalog = *state_->catalog;
  Call call(run);
  const auto listed = std::make_shared<State::Selected>(catalog, std::move(indices));
  return read_single_batch(state_->spec(SampleOrder(catalog, listed, slice_size(catalog)), 0),
                           call);
}

Loader::Batch Loader::read_all(std::uint64_t epoch, const RunOptions& run) const {
  const StoreCatalog& catalog = *state_->catalog;
  const auto& selected = state_->selected;
  Call call(run);
  const std::int64_t slice = slice_size(catalog);
  SampleOrder order =
      catalog.options().random_patches
          ? SampleOrder(catalog, selected, Shuffle::exact, epoch,
                        loading::RankShare::whole(selected->per_epoch(), slice), call)
          : SampleOrder(catalog, selected, slice);
  return read_single_batch(state_->spec(std::move(order), epoch), call);
}

Loader::Epoch::Epoch(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::optional<Loader::Batch> Loader::Epoch::next(const RunOptions& run) const {
  if (state_->prefetcher->inherited()) return std::nullopt;
  Call call(run);
  return state_->prefetcher->next(call, [] {});
}

std::vector<std::size_t> Loader::Epoch::memory_wanted() const {
  if (state_->prefetcher->inherited()) return {};
  return state_->prefetcher->memory_wanted();
}

void Loader::Epoch::supply(const std::vector<void*>& values) const {
  if (!state_->prefetcher->inherited()) state_->prefetcher->supply(values);
}

void Loader::Epoch::stop() const {
  if (!state_->prefetcher->inherited()) state_->prefetcher->stop();
}

Stats Loader::Epoch::stats() const {
  return state_->prefetcher->inherited() ? Stats() : state_->prefetcher->stats();
}

}  // namespace headrace
