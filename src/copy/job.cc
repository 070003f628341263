#include "copy/job.h"

#include <atomic>

#include <map>
#include "copy/job_identity.h"
#include "copy/side_file.h"
#include "engine/target/chunk_writer.h"
#include "runtime/parallel_for.h"
#include "store/change_counter.h"

namespace headrace::copying {
namespace {

// The allowance for the listing that one task keeps. A sparse array needs more only if it makes up
// much of the job.
constexpr std::uint64_t kTypicalListingMemory = 512;
// The indexes, sizes and fingerprints that are held for an item during one step or another.
constexpr std::uint64_t kTemporaryItemMemory = 4 * sizeof(std::uint64_t);
// A pyramid level is listed only when it is read back, long after its task was planned. A listing
// that is sized for this memory limit is small enough for the slack in any plan.
constexpr std::uint64_t kLevelListingLimit = 8 * kMiB;

// Whether any of [start, end) is in the set.
bool intersects(const IdSet& set, std::int64_t start, std::int64_t end) {
  const auto next = set.runs().lower_bound(end);
  return next != set.runs().begin() && std::prev(next)->second > start;
}

std::uint64_t nearest_count(double estimate) {
  constexpr double kMaxCount = 1.8e19;  // Just below 2^64.
  return static_cast<std::uint64_t>(std::min(estimate + 0.5, kMaxCount));
}

// The functions from here on fill in the Plan that users see.
void set_plan_layout(const Metadata& metadata, const Shape& shape, Plan& plan) {
  plan.shape = shape;
  plan.type = metadata.type;
  plan.format = format_name(metadata.format);
  plan.chunks = metadata.grid.chunks.to_shape();
  plan.shards = metadata.shards();
  plan.codec = metadata.codecs.label_without_checksum();
  plan.method = "tiles";
}

// `axes` are the axes of the job that the user's array has.
void set_plan_method(const Schedule& schedule, const ArrayRegion& written,
                     const std::vector<int>& axes, Plan& plan) {
  plan.tile.clear();
  if (schedule.method == Schedule::Method::pass_through) {
    plan.method = "pass through";
    return;
  }
  if (schedule.method == Schedule::Method::spill) plan.method = "spill";
  for (const int axis : axes) {
    plan.tile.push_back(
        std::min(schedule.tile[axis], round_up(written.count[axis], written.grid.chunks[axis])));
  }
}

void add_plan_memory(const Schedule& schedule, std::uint64_t baseline, Plan& plan) {
  plan.memory = std::max(plan.memory, baseline + nearest_count(schedule.concurrency.memory));
}

// Adds one task's schedule. `baseline` is the memory that the call holds beside it.
void add_plan_costs(const Schedule& schedule, std::uint64_t baseline, Plan& plan) {
  add_plan_memory(schedule, baseline, plan);
  plan.threads = std::max(plan.threads, schedule.concurrency.workers);
  plan.scratch = std::max(plan.scratch, schedule.scratch);
}

// Counts the objects of `region` in which the source may have stored something. Both have the same
// job coordinates. If they are very many, it extrapolates from the first.
double count_occupied(const ArrayRegion& region, const ArrayRegion& source,
                      const Occupancy& occupancy) {
  constexpr int kMaxCounted = 1 << 16;
  Walk objects(region.all(), region.window, {region.grid.shards},
               [&](const Box& box) { return occupancy.may_have_any(source.objects(box)); });
  double count = 0;
  double volume = 0;
  for (Box object; objects.next(object); ++count) {
    volume += static_cast<double>(objects.take_skipped() + object.volume());
    if (count == kMaxCounted)
      return (count + 1) * static_cast<double>(region.all().volume()) / volume;
  }
  return count;
}

}  // namespace

std::uint64_t Job::memory(const TaskList& list) {
  return (list.tasks.size() + list.files.size()) * (sizeof(TaskOrSideFile) + kTemporaryItemMemory) +
         list.tasks.size() * kTypicalListingMemory;
}

Job::Job(Context& context, TaskList list)
    : context_(context), list_(std::move(list)), intent_(intent_of(context)) {
  if (context.is_one_task() && !list_.tasks.empty()) only_task_ = bind(0);
  number_objects();
  list_and_plan_tasks();
  number_source_objects();
  intent_.count_stored = [this](const IdSet& done) { return count_stored(done); };
}

const SideFile& Job::file_at(std::size_t index) const {
  return context_.spec().files[list_.files[index - list_.tasks.size()]];
}

std::shared_ptr<RunnableTask> Job::bind(std::size_t index) const {
  return only_task_ ? only_task_ : std::make_shared<RunnableTask>(context_, list_.tasks[index]);
}

void Job::for_each_task(FunctionRef<void(std::size_t)> step) const {
  parallel_for(list_.tasks.size(), context_.jobs().sharing().width, context_.call(), step);
}

void Job::run_items(FunctionRef<bool(std::size_t)> is_wanted, FunctionRef<void(std::size_t)> step,
                    const std::function<void()>& tick) {
  std::vector<std::size_t> indexes;
  std::vector<std::uint64_t> sizes;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    if (!is_wanted(index)) continue;
    indexes.push_back(index);
    // Tasks with committers of their own must take turns, as large ones do, since only one thread
    // may save the journal.
    sizes.push_back(context_.shares_committer() ? items_[index].bytes : UINT64_MAX);
  }
  context_.jobs().run_all(sizes, [&](std::size_t at) { step(indexes[at]); }, tick);
}

void Job::number_objects() {
  items_.resize(list_.tasks.size() + list_.files.size());
  for (std::size_t index = 0; index < items_.size(); ++index) {
    TaskOrSideFile& item = items_[index];
    if (is_task(index)) {
      const auto task = bind(index);
      item.objects = task->objects();
      item.bytes = task->bytes();
    } else {
      item.objects = 1;
      item.bytes = file_at(index).size;
    }
    item.first_ordinal = intent_.job.objects;
    intent_.job.objects += item.objects;
  }
}

void Job::list_and_plan_tasks() {
  JobGroup& jobs = context_.jobs();
  const auto tasks = std::span(items_).first(list_.tasks.size());
  const auto largest = std::ranges::max_element(tasks, {}, &TaskOrSideFile::bytes) - tasks.begin();
  std::vector<std::uint64_t> fingerprints(items_.size());
  std::atomic<bool> fits = jobs.baseline() < jobs.limits().memory();
  for_each_task([&](std::size_t index) {
    try {
      const auto task = bind(index);
      fingerprints[index] = list_source_of(index, *task);
      plan_task(index, *task, std::cmp_equal(index, largest));
    } catch (const Error& error) {
      // The other tasks are still planned, so that the error names a limit that is enough for all.
      if (error.kind() != ErrorKind::memory || jobs.limits().minimum() <= jobs.limits().memory())
        throw;
      fits = false;
    }
  });
  if (!fits) jobs.refuse();
  intent_.job.source_version = source_version(context_, list_, fingerprints);
  intent_.resumable &=
      std::ranges::all_of(items_, [](const auto& item) { return item.listing.versioned; });
  // The kept task has its own copy of the occupancy, which is the only large part of a listing.
  if (only_task_) items_.front().listing.occupancy = {};
}

// Lists the task's source into its item. Returns source_fingerprint(), or zero if the task reads no
// stored source.
std::uint64_t Job::list_source_of(std::size_t index, const RunnableTask& task) {
  TaskOrSideFile& item = items_[index];
  if (round_of(index) > 0) {
    // A level that is read back is not there yet, so the planner must not look for a chunk.
    item.listing.listed = true;
    return 0;
  }
  const ArrayRegion* const source = task.source();
  if (source == nullptr) return 0;
  item.listing =
      list_source(*source, context_.jobs().limits().memory() / list_.tasks.size(), context_.call());
  item.listing.digest += layout_digest(*source);
  if (needs_source_log(*source, item.listing)) {
    // Zero is right for the first such task. number_source_objects() renumbers the others.
    item.listing.first_logged = 0;
    item.source_objects = source->metadata->grid.objects_along.product();
  }
  return source_fingerprint(context_, *source, item.listing);
}

void Job::plan_task(std::size_t index, RunnableTask& task, bool is_largest) {
  TaskOrSideFile& item = items_[index];
  const JobGroup& jobs = context_.jobs();
  const Schedule& schedule = task.plan_write(item.listing, CommitterAndJournal()).schedule();
  item.read_requests = schedule.read_requests;
  item.bytes_decoded = schedule.bytes_decoded;
  if (const Occupancy& occupancy = item.listing.occupancy; occupancy.is_complete()) {
    const ArrayRegion& source = *task.source();
    const double share =
        count_occupied(source, source, occupancy) /
        static_cast<double>(source.window.count_cells(source.all(), source.grid.shards));
    item.read_requests *= share;
    item.bytes_decoded *= share;
    const WriteTarget target = task.engine_target();
    if (target.fresh && target.sink == nullptr &&
        absence_carries_over(task.source_fill(), *target.region.metadata))
      item.occupied_objects = count_occupied(target.region, source, occupancy);
  }
  const bool verifies = context_.options().verify && round_of(index) == 0;
  const Schedule* const comparing =
      verifies ? &task.plan_comparison(item.listing).schedule() : nullptr;
  const std::size_t beside =
      std::min(jobs.sharing().other_concurrent_jobs(item.bytes), list_.tasks.size() - 1);
  const auto task_memory = static_cast<std::uint64_t>(schedule.concurrency.memory);

  const std::scoped_lock lock(mutex_);
  add_plan_costs(schedule, jobs.baseline() + beside * task_memory, plan_);
  if (comparing != nullptr) add_plan_memory(*comparing, jobs.baseline(), plan_);
  if (!is_largest) return;
  const NewArray& array = context_.spec().arrays[list_.tasks[index].array];
  set_plan_layout(*array.metadata, copied_shape(array), plan_);
  set_plan_method(schedule, task.engine_target().region, task.target().kept_axes(), plan_);
}

// Gives each task whose source cannot be listed its own range of numbers in the SourceVersionLog.
void Job::number_source_objects() {
  std::int64_t next = 0;
  for (TaskOrSideFile& item : items_) {
    if (!item.listing.first_logged) continue;
    item.listing.first_logged = next;
    next += std::min(item.source_objects, INT64_MAX - next);
    intent_.query_source_digest = [this](const IdSet& seen) { return query_source_digest(seen); };
  }
}

// A level of a pyramid has no more occupied objects than its full resolution.
void Job::add_plan_counts(Plan& plan) const {
  std::map<std::size_t, std::optional<double>>
      occupied;  // By array, for those read from the source.
  double objects = 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    const TaskOrSideFile& item = items_[index];
    auto count = static_cast<double>(item.objects);
    double share = 1;
    if (is_task(index) && round_of(index) == 0) {
      const std::size_t array = list_.tasks[index].array;
      const double levels = next_halving(context_.spec(), array) != nullptr ? 2 : 1;
      occupied[array] = item.occupied_objects;
      if (item.occupied_objects) count = std::min(count, levels * *item.occupied_objects);
    } else if (const auto after = is_task(index) ? occupied.upper_bound(list_.tasks[index].array)
                                                 : occupied.begin();
               after != occupied.begin() && count > 0) {
      share = std::min(std::prev(after)->second.value_or(count) / count, 1.0);
    }
    objects += share * count;
    plan.read_requests += nearest_count(share * item.read_requests);
    plan.bytes_decoded += nearest_count(share * item.bytes_decoded);
  }
  plan.objects = nearest_count(objects);
}

Plan Job::plan(std::int64_t finished_earlier) const {
  const CopySpec& spec = context_.spec();
  const JobGroup& jobs = context_.jobs();
  Plan plan = plan_;
  plan.source = spec.source;
  plan.destination = context_.destination_name();
  plan.axes = spec.axes;
  plan.arrays = spec.arrays.size();
  plan.side_files = list_.files.size();
  for (const NewArray& array : spec.arrays) {
    plan.bytes += Dims(copied_shape(array)).product() * array.metadata->type.size;
  }
  if (list_.tasks.empty() && !spec.arrays.empty()) {
    set_plan_layout(*spec.arrays.front().metadata, copied_shape(spec.arrays.front()), plan);
  }
  plan.memory = std::clamp(plan.memory, jobs.baseline(), jobs.limits().memory());
  plan.minimum_memory = jobs.limits().minimum();
  plan.memory_limit = jobs.limits().memory();
  plan.scratch += context_.sink().needs().scratch;
  add_plan_counts(plan);
  plan.objects_done = std::min<std::uint64_t>(finished_earlier, plan.objects);
  return plan;
}

void Job::require_safe_merges() const {
  if (!context_.options().at) return;
  for (std::size_t index = 0; index < list_.tasks.size(); ++index) {
    const auto task = bind(index);
    if (task->engine_target().needs_safe_merges()) {
      return headrace::require_safe_merges(context_.store(), context_.call());
    }
  }
}

void Job::note_resuming(std::int64_t finished_earlier) const {
  if (finished_earlier == 0) return;
  Call& call = context_.call();
  call.counters().objects_skipped += static_cast<std::uint64_t>(finished_earlier);
  call.log(LogLevel::info, fmt::format("resuming: {} of {} objects are finished", finished_earlier,
                                       intent_.job.objects));
}

std::uint64_t Job::query_source_digest(const IdSet& seen) const {
  std::atomic<std::uint64_t> sum = 0;
  for_each_task([&](std::size_t index) {
    if (const auto first = items_[index].listing.first_logged) {
      sum += query_digest(*bind(index)->source(), &seen, *first, context_.call());
    }
  });
  return sum;
}

std::optional<std::int64_t> Job::count_stored(const IdSet& done) const {
  Call& call = context_.call();
  std::atomic<std::int64_t> count = 0;
  std::atomic<bool> known = true;
  parallel_for(items_.size(), context_.jobs().sharing().width, call, [&](std::size_t index) {
    const TaskOrSideFile& item = items_[index];
    if (!known || !intersects(done, item.first_ordinal, item.first_ordinal + item.objects)) return;
    if (!is_task(index)) {
      if (context_.store().open(file_at(index).key, {}, call)) ++count;
    } else if (const auto found = bind(index)->count_stored(done, item.first_ordinal)) {
      count += *found;
    } else {
      known = false;
    }
  });
  return known ? std::optional(count.load()) : std::nullopt;
}

void Job::write(Journal* journal) {
  write_items(journal);
  // The checks below may take long, so the progress is saved before them.
  if (journal != nullptr && journal->due()) journal->save(context_.call());
  for_each_task([&](std::size_t index) {
    if (round_of(index) > 0) return;
    const auto task = bind(index);
    if (task->source() == nullptr) return;
    require_unchanged(*task->source(), items_[index].listing, journal, context_.call());
  });
  require_unchanged(intent_, journal);
}

void Job::write_items(Journal* journal) {
  JobGroup& jobs = context_.jobs();
  std::uint64_t total = 0;
  int last_round = 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    total += items_[index].bytes;
    last_round = std::max(last_round, round_of(index));
  }
  std::optional<ScopedChange> changing;
  std::optional<Committer> shared;
  // Such tasks name objects by their keys from the root, which the caches cannot match to an array.
  // So all cached data is invalidated.
  if (!context_.is_one_task()) changing.emplace();
  if (context_.shares_committer()) {
    shared.emplace(context_.store(), jobs.limits().sync(), jobs.sharing().backlog, journal,
                   context_.call());
  }
  Committer* const committer = shared ? &*shared : nullptr;
  const auto write_one = [&](std::size_t index) { write_item(index, journal, committer); };
  const auto tick = [&] {
    if (committer != nullptr) committer->tick();
  };

  jobs.monitor().begin("copying", total);
  for (int round = 0; round <= last_round; ++round) {
    run_items([&](std::size_t index) { return round_of(index) == round; }, write_one, tick);
    if (committer != nullptr) committer->finish();
  }
  jobs.monitor().end();
}

void Job::write_item(std::size_t index, Journal* journal, Committer* committer) {
  const TaskOrSideFile& item = items_[index];
  if (journal != nullptr &&
      journal->earlier().covers(item.first_ordinal, item.first_ordinal + item.objects)) {
    return context_.jobs().monitor().progress()->skip(item.bytes);
  }
  const CommitterAndJournal route = {journal, committer, item.first_ordinal};
  if (!is_task(index)) return copy_side_file(context_, file_at(index), route);

  const auto task = bind(index);
  std::optional<ObjectListing> level;
  if (round_of(index) > 0)
    level = list_objects(*task->source(), /*details=*/false, kLevelListingLimit, context_.call());
  task->plan_write(level ? *level : item.listing, route).run("copying", journal);
}

void Job::verify(Journal* journal, const std::shared_ptr<const Locator>& locator) {
  const auto reads_source = [&](std::size_t index) {
    return is_task(index) && round_of(index) == 0;
  };
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    if (reads_source(index)) total += items_[index].bytes;
  }
  if (total == 0) return;
  context_.jobs().monitor().begin("verifying", total);
  run_items(reads_source, [&](std::size_t index) {
    const auto task = bind(index);
    if (locator) task->read_target_through(locator);
    task->plan_comparison(items_[index].listing).require_equal(journal);
  });
  context_.jobs().monitor().end();
}

std::uint64_t Job::source_digest(Journal& journal) const {
  std::uint64_t sum = journal.source_log().digest;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    sum += is_task(index) ? items_[index].listing.digest : file_digest(file_at(index));
  }
  return sum;
}

}  // namespace headrace::copying
