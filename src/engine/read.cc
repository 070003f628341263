#include "engine/read.h"

#include <mutex>
#include <optional>
#include <set>

#include "runtime/background_task.h"
#include "store/retry_on_conflict.h"

namespace headrace {
namespace {

class Discard final : public Receiver {
 public:
  void put(const Box& /*box*/, const Values& /*values*/) override {}
  void absent(const Box& /*box*/) override {}
};

// The plan is for all of the region. Its boxes may be few, or have only one step each.
void staff_for_boxes(const Region& region, const Portion& portion, Schedule& schedule) {
  Staff& staff = schedule.staff;
  const int most = std::max(staff.workers, staff.requests);
  int steps = 0;
  const Portion::NextBox next = portion.walk(region);
  for (Box box, step; steps < most && next(box);) {
    Walk walk(box, region.window, schedule.source.steps);
    while (steps < most && walk.next(step)) ++steps;
  }
  const int spare = std::max(staff.requests - steps, 0);
  staff.requests -= spare;
  staff.memory -= spare * static_cast<double>(schedule.source.fetch_size);
  staff.workers = std::min(staff.workers, steps);
  staff.slots = std::max(staff.workers, staff.requests);
}

}  // namespace

Portion::NextBox Portion::walk(const Region& region) const {
  if (boxes) return boxes();
  return [all = Walk::whole(region.all())](Box& box) mutable { return all.next(box); };
}

Job read_job(const Region& region) {
  return {.count = region.count, .value_size = region.metadata->type.size, .source = region.side()};
}

void read_region(const Region& region, Receiver& receiver, JobGroup& jobs, const Portion& portion,
                 const OpenObjectHooks& hooks) {
  Job job = read_job(region);
  job.held = portion.held;
  Schedule schedule = jobs.plan(job);
  if (portion.boxes) staff_for_boxes(region, portion, schedule);
  Executor executor(job, schedule, jobs, "reading");

  std::mutex mutex;  // Guards `replaced` while a pass runs.
  std::set<std::int64_t> replaced;
  const auto note_replaced = [&](std::int64_t object, const Error& error) {
    // Where the chunks lie in a file's new version, only opening it again can tell.
    if (error.kind() != ErrorKind::changed || region.metadata->locator || region.store->read_only())
      return false;
    const std::scoped_lock lock(mutex);
    replaced.insert(object);
    return true;
  };
  const Occupancy unknown;
  StoredSource source(region, unknown, schedule.source, schedule.staff.cached, executor.call(),
                      note_replaced);
  const auto read = [&](const Box& within) {
    const auto next_tile = [&, next = portion.walk(region)](int /*slot*/, Box& tile) {
      while (next(tile)) {
        tile.clip(within);
        if (!tile.empty()) return true;
      }
      return false;
    };
    executor.run({.next_tile = next_tile,
                  .phases = {gather(source, [&](int /*slot*/) -> Receiver& { return receiver; })}});
  };
  const auto read_again = [&](const Box& box) {
    executor.call().counters().retries += 1;
    source.cache().clear();
    receiver.again(box);
    read(box);
  };
  const auto settle = [&] {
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
  source.observe(portion.observer);
  hooks.before_read(source.cache());
  const std::uint64_t edition = region.edition();
  const MetadataWatch* const watch = region.metadata->watch.get();
  // Asking for the array's metadata while its chunks are fetched usually spares a round trip
  // afterwards. An error of this check is ignored, since settle() finds it again.
  std::optional<Call> check_call;
  std::optional<BackgroundTask> check;
  // A recalled shard is known to be the array's.
  if (watch != nullptr && watch->gains_by_check(*region.store, executor.call()) &&
      source.cache().objects().empty()) {
    check_call.emplace();
    check.emplace(io_pool(), *check_call, [&] { region.require_current(*check_call); });
  }
  region.blaming_replacement([&] { read(region.all()); });
  if (check) check->wait(executor.call());
  settle();
  // It may have been overwritten by its like, and have lacked its chunks for a while.
  if (source.met_absence() && edition != 0 && region.edition() != edition) {
    read_again(region.all());
    settle();
  }
  hooks.after_read(source.cache());
  executor.report_end();
}

void decode_region(StoredSource& source, Executor& executor) {
  Discard discard;
  Phase phase = gather(source, [&](int /*slot*/) -> Receiver& { return discard; });
  phase.steps = [&](const Box& tile) { return source.stored_steps(tile); };
  executor.run({.next_tile = one_tile(source.region().all()), .phases = {phase}});
}

}  // namespace headrace
