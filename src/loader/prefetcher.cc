#include "loader/prefetcher.h"

#include "base/per_process.h"
#include "runtime/timing.h"

namespace headrace::loading {
namespace {

// The address of its per-process instance differs in a forked child.
struct ForkDetector {};

// The call on this thread that is receiving the workers' log messages, if any.
thread_local const Call* log_listener = nullptr;

// The workers outlive the call that starts them, so they cannot use its callbacks.
RunOptions background_options(const RunOptions& given) {
  RunOptions options = {static_cast<const Limits&>(given)};
  options.log = [](LogLevel level, const std::string& message) {
    if (log_listener != nullptr) log_listener->log(level, message);
  };
  return options;
}

// Passes the messages that are queued in `from` to `to`. Call::check() is what delivers them.
void forward_log_messages(Call& from, const Call& to) {
  struct ScopedLogListener {
    const Call* outer;
    ~ScopedLogListener() { log_listener = outer; }
  } const listening = {std::exchange(log_listener, &to)};
  try {
    from.check();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): next() reports why it stopped.
  }
}

}  // namespace

Prefetcher::Prefetcher(EpochSpec spec, Call& caller)
    : process_(&per_process<ForkDetector>()),
      spec_(std::move(spec)),
      call_(background_options(caller.options())),
      limits_(call_, "loader"),
      plan_(plan_prefetch(
          *spec_.catalog, spec_.order, spec_.first_batch,
          spec_.single_batch.empty() ? spec_.sample_sizes() : std::vector<std::size_t>(), limits_,
          caller)),
      worker_states_(static_cast<std::size_t>(plan_.workers)),
      workers_({.pool = cpu_pool(), .max_workers = plan_.workers}, call_,
               [this](Lock& lock, int worker) { return run_step(lock, worker); }) {
  reservation_.emplace(call_.budget(), limits_.memory(), plan_.memory, caller,
                       spec_.single_batch.empty() ? "a loader" : "");
  reservation_->charge(plan_.overhead);
  scheduler_.emplace(spec_, plan_, *reservation_, call_, caller);
  call_.timing().note(JobReport{.workers = plan_.workers,
                                .threads = limits_.threads(),
                                .requests_limited_by_memory = plan_.requests_limited_by_memory,
                                .remote_source = plan_.requests > 0});
  const Lock lock = workers_.lock();
  workers_.wake_worker();
}

bool Prefetcher::inherited() const { return process_ != &per_process<ForkDetector>(); }

std::optional<Loader::Batch> Prefetcher::next(Call& caller, FunctionRef<void()> tick) {
  forward_log_messages(call_, caller);
  Lock lock = workers_.lock();
  const auto can_return = [&] {
    return workers_.halted() || scheduler_->has_batch() || scheduler_->ended();
  };
  const auto ask_for_batch = [&] {
    if (can_return()) return;
    scheduler_->request_batch();
    workers_.wake_worker();
  };
  const auto poll = [&] {
    forward_log_messages(call_, caller);
    caller.check();
    tick();
    // Another thread may have taken the batch that this one asked for.
    const Lock again = workers_.lock();
    ask_for_batch();
  };
  ask_for_batch();
  if (!can_return() && spec_.supplied_memory && !scheduler_->has_open_batch())
    fail(ErrorKind::invalid_argument, "the next batch has no memory. Call supply() first.");
  wait_until(lock, workers_.changed(), can_return, {.poll = poll});

  // Batches that were complete before a failure are still returned.
  const bool stopped = workers_.halted() && !workers_.error();
  if (stopped || !scheduler_ || !scheduler_->has_batch()) {
    shut_down(lock);
    if (const std::exception_ptr error = workers_.take_error()) std::rethrow_exception(error);
    return std::nullopt;
  }
  scheduler_->request_batch();
  BatchScheduler::FilledBatch filled = scheduler_->take_batch();
  if (scheduler_->ended()) shut_down(lock);
  workers_.wake_worker();
  lock.unlock();
  Loader::Batch batch = {std::move(filled.indices)};
  for (auto& memory : filled.values) {
    batch.values.push_back(lend(batch.values.size(), std::move(memory)));
  }
  return batch;
}

std::shared_ptr<void> Prefetcher::lend(std::size_t field, BatchMemoryPool::Pointer memory) {
  const auto give_back = [prefetcher = weak_from_this(), field](BatchMemory* lent) {
    BatchMemoryPool::Pointer returned(lent);
    const std::shared_ptr<Prefetcher> owner = prefetcher.lock();
    if (owner && !owner->inherited()) owner->take_back(field, std::move(returned));
  };
  const std::shared_ptr<BatchMemory> lent(memory.release(), give_back);
  return {lent, lent->data()};
}

void Prefetcher::take_back(std::size_t field, BatchMemoryPool::Pointer memory) {
  const Lock lock = workers_.lock();
  if (workers_.halted()) return;
  try {
    memory = scheduler_->take_back(field, std::move(memory));
    workers_.wake_worker();
  } catch (...) {
    workers_.fail();
  }
}

std::vector<std::size_t> Prefetcher::memory_wanted() {
  const Lock lock = workers_.lock();
  if (workers_.halted()) return {};
  return scheduler_->memory_wanted();
}

void Prefetcher::supply(const std::vector<void*>& values) {
  const Lock lock = workers_.lock();
  if (workers_.halted()) return;
  scheduler_->supply(values);
  workers_.wake_worker();
}

void Prefetcher::stop() {
  Lock lock = workers_.lock();
  shut_down(lock);
  workers_.take_error();
}

void Prefetcher::shut_down(Lock& lock) {
  call_.stop();
  workers_.halt_and_wait(lock);
  if (!reservation_) return;
  stats_ = call_.stats();
  stats_.peak_memory = reservation_->peak();
  fetched_.clear();
  worker_states_.clear();
  scheduler_.reset();
  reservation_.reset();
}

Stats Prefetcher::stats() {
  const Lock lock = workers_.lock();
  if (!reservation_) return stats_;
  Stats stats = call_.stats();
  stats.peak_memory = reservation_->peak();
  return stats;
}

std::uint64_t Prefetcher::held() {
  const Lock lock = workers_.lock();
  return reservation_ ? reservation_->held() : 0;
}

bool Prefetcher::run_step(Lock& lock, int worker) {
  while (!spec_.disk_cache) {
    auto step = next_request();
    if (!step) break;
    start_prefetch(std::move(*step));
  }
  start_validations();
  // Deliveries come first: they free slots, and find what was just decoded in the CPU's cache.
  return deliver(lock, worker) || try_disk_cache(lock, worker) || run_read_step(lock, worker);
}

std::optional<BatchScheduler::ReadStep> Prefetcher::next_request() {
  auto step = requests_ < plan_.requests ? scheduler_->next_step() : std::nullopt;
  if (step) ++requests_;
  return step;
}

void Prefetcher::start_prefetch(BatchScheduler::ReadStep step) {
  if (!step.read->fetches()) return fetched_.push_back(std::move(step));
  step.fetched = std::make_unique<PrefetchBuffer>();
  workers_.start_prefetch(
      [this, held = std::make_shared<BatchScheduler::ReadStep>(std::move(step))] {
        call_.check();
        held->read->fetch(held->box, *held->fetched, *reservation_);
        const Lock lock = workers_.lock();
        fetched_.push_back(std::move(*held));
        workers_.wake_worker();
      });
}

void Prefetcher::start_validations() {
  while (validations_ < plan_.validations) {
    auto step = scheduler_->next_validation();
    if (!step) return;
    ++validations_;
    workers_.start_prefetch([this, read = std::move(step->read), box = step->box] {
      call_.check();
      try {
        read->validate_cached(box);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its read fails in its turn.
      }
      const Lock lock = workers_.lock();
      --validations_;
      workers_.wake_worker();
    });
  }
}

Prefetcher::WorkerState& Prefetcher::state_of(int worker) {
  std::unique_ptr<WorkerState>& state = worker_states_[worker];
  if (!state) state = std::make_unique<WorkerState>(*reservation_, call_);
  return *state;
}

bool Prefetcher::deliver(Lock& lock, int worker) {
  const auto delivery = scheduler_->next_delivery();
  if (!delivery) return false;
  workers_.wake_worker();
  Buffer& gathered = state_of(worker).gathered;
  if (gathered.size() < plan_.gather_size) gathered = Buffer(plan_.gather_size, *reservation_);
  {
    const ScopedUnlock unlocked(lock);
    const ScopedTimer timed(call_, Work::decode);
    delivery->run(gathered.data());
  }
  if (scheduler_->finished(*delivery)) workers_.changed().notify_all();
  return true;
}

bool Prefetcher::try_disk_cache(Lock& lock, int worker) {
  auto step = spec_.disk_cache ? next_request() : std::nullopt;
  if (!step) return false;
  workers_.wake_worker();
  Workspace& workspace = state_of(worker).workspace;
  bool was_cached = false;
  {
    const ScopedUnlock unlocked(lock);
    const ScopedTimer timed(call_, Work::decode);
    was_cached = step->read->read_cached(step->box, workspace);
  }
  if (was_cached) {
    scheduler_->finished(*step);
    --requests_;
  } else {
    start_prefetch(std::move(*step));
  }
  return true;
}

bool Prefetcher::run_read_step(Lock& lock, int worker) {
  std::optional<BatchScheduler::ReadStep> step;
  if (plan_.requests == 0) {
    step = scheduler_->next_step();
  } else if (!fetched_.empty()) {
    step = std::move(fetched_.front());
    fetched_.pop_front();
  }
  if (!step) return false;
  workers_.wake_worker();
  Workspace& workspace = state_of(worker).workspace;
  {
    const ScopedUnlock unlocked(lock);
    const ScopedTimer timed(call_, Work::decode);
    step->read->read(step->box, step->fetched.get(), workspace);
    step->fetched.reset();
  }
  scheduler_->finished(*step);
  if (plan_.requests > 0) --requests_;
  return true;
}

}  // namespace headrace::loading
