#include "engine/read.h"

#include <mutex>
#include <optional>
#include <set>

#include "engine/view/view_source.h"
#include "plan/steps.h"
#include "runtime/background_task.h"
#include "store/retry_on_conflict.h"

namespace headrace {
namespace {

class DiscardingReceiver final : public Receiver {
 public:
  void put(const Box& /*box*/, const Values& /*values*/) override {}
  void absent(const Box& /*box*/) override {}
};

// The schedule was planned for all of the region, but the request's boxes may be few, or have only
// one step each. This lowers the workers and requests to the number of steps, and gives each a
// slot.
void limit_concurrency_to_boxes(const ArrayRegion& region, const ReadRequest& request,
                                Schedule& schedule) {
  Concurrency& concurrency = schedule.concurrency;
  const int max_steps = std::max(concurrency.workers, concurrency.requests);
  int steps = 0;
  const ReadRequest::NextBox next = request.walk(region);
  for (Box box, step; steps < max_steps && next(box);) {
    Walk walk(box, region.window, schedule.source.steps);
    while (steps < max_steps && walk.next(step)) ++steps;
  }
  const int spare = std::max(concurrency.requests - steps, 0);
  concurrency.requests -= spare;
  concurrency.memory -= spare * static_cast<double>(schedule.source.fetch_size);
  concurrency.workers = std::min(concurrency.workers, steps);
  concurrency.slots = std::max(concurrency.workers, concurrency.requests);
}

Schedule plan_request(const ArrayRegion& region, const ReadRequest& request, Job& job,
                      JobGroup& jobs) {
  job.held = request.held;
  Schedule schedule = jobs.plan(job);
  if (request.boxes) limit_concurrency_to_boxes(region, request, schedule);
  return schedule;
}

// Reads the part of the request that lies in `within`.
void run_request(ChunkedSource& source, const ReadRequest& request, const Box& within,
                 Receiver& receiver, Executor& executor) {
  const ArrayRegion& region = source.region();
  const Schedule& schedule = executor.schedule();
  ReadRequest::NextBox next = request.walk(region);
  if (!request.boxes && !region.metadata->view && schedule.concurrency.slots > 1) {
    next = [tiles = Walk(region.all(), region.window,
                         {covering(schedule.tile, region.grid.shards), schedule.tile})](
               Box& box) mutable { return tiles.next(box); };
  }
  const auto next_tile = [&](int /*slot*/, Box& tile) {
    while (next(tile)) {
      tile.clip(within);
      if (!tile.empty()) return true;
    }
    return false;
  };
  executor.run(
      {.next_tile = next_tile,
       .phases = {read_phase(source, [&](int /*slot*/) -> Receiver& { return receiver; })}});
}

}  // namespace

ReadRequest::NextBox ReadRequest::walk(const ArrayRegion& region) const {
  if (boxes) return boxes();
  return [all = Walk::whole(region.all())](Box& box) mutable { return all.next(box); };
}

Job read_job(const ArrayRegion& region) {
  return {.count = region.count, .value_size = region.metadata->type.size, .source = region.desc()};
}

void read_region(const ArrayRegion& region, Receiver& receiver, JobGroup& jobs,
                 const ReadRequest& request, const ObjectCacheHooks& hooks) {
  Job job = read_job(region);
  const Schedule schedule = plan_request(region, request, job, jobs);
  Executor executor(job, schedule, jobs, "reading");

  std::mutex mutex;  // Guards `replaced` while a pass runs.
  std::set<std::int64_t> replaced;
  const auto note_replaced = [&](std::int64_t object, const Error& error) {
    // An array inside a file cannot be read again: its chunks may lie elsewhere in the new version.
    if (error.kind() != ErrorKind::changed || region.metadata->locator || region.store->read_only())
      return false;
    const std::scoped_lock lock(mutex);
    replaced.insert(object);
    return true;
  };
  const Occupancy unknown;
  StoredSource source(region, unknown, schedule.source, schedule.concurrency.cached,
                      executor.call(), note_replaced);
  const auto read = [&](const Box& box) { run_request(source, request, box, receiver, executor); };
  const auto read_again = [&](const Box& box) {
    executor.call().counters().retries += 1;
    source.cache().clear();
    receiver.again(box);
    read(box);
  };
  const auto reread_replaced = [&] {
    for (const std::int64_t object : std::exchange(replaced, {})) {
      const std::string key = region.metadata->key(object);
      const auto attempt = [&] {
        read_again(region.in_object(object));
        return std::exchange(replaced, {}).empty();
      };
      retry_on_conflict(*region.store, key, executor.call(), attempt, Contender::reader);
    }
    source.require_same_array();
  };
  source.observe(request.observer);
  hooks.before_read(source.cache());
  const std::uint64_t metadata_version = region.metadata_version();
  const MetadataWatch* const watch = region.metadata->watch.get();
  // Asking for the array's metadata while its chunks are fetched usually spares a round trip
  // afterwards. An error of this check is ignored, since reread_replaced() finds it again.
  std::optional<Call> check_call;
  std::optional<BackgroundTask> check;
  // A shard that came from the cache is already known to belong to the array.
  if (watch != nullptr && watch->check_would_help(*region.store, executor.call()) &&
      source.cache().objects().empty()) {
    check_call.emplace();
    check.emplace(io_pool(), *check_call, [&] { region.require_current(*check_call); });
  }
  region.detect_replacement_on_error([&] { read(region.all()); });
  if (check) check->wait(executor.call());
  reread_replaced();
  // The array may have been overwritten by one of the same layout, whose chunks were not there yet.
  if (source.saw_absent_object() && metadata_version != 0 &&
      region.metadata_version() != metadata_version) {
    read_again(region.all());
    reread_replaced();
  }
  hooks.after_read(source.cache());
  executor.report_end();
}

void read_view(const ArrayRegion& view, Receiver& receiver, JobGroup& jobs,
               const ReadRequest& request) {
  Job job = read_job(view);
  const Schedule schedule = plan_request(view, request, job, jobs);
  Executor executor(job, schedule, jobs, "reading");
  const Occupancy unknown;
  ViewSource source(view, unknown, schedule.source, schedule.concurrency.cached, executor.call());
  run_request(source, request, view.all(), receiver, executor);
  executor.report_end();
}

void decode_region(ChunkedSource& source, Executor& executor) {
  DiscardingReceiver discard;
  Phase phase = read_phase(source, [&](int /*slot*/) -> Receiver& { return discard; });
  phase.steps = [&](const Box& tile) { return source.stored_steps(tile); };
  executor.run({.next_tile = one_tile(source.region().all()), .phases = {phase}});
}

}  // namespace headrace
