#include "ops/load/feed.h"

#include "base/per_process.h"
#include "base/thread_pool.h"
#include "base/timing.h"

namespace headrace::loading {
namespace {

constexpr auto kFeedTick = std::chrono::milliseconds(25);

struct ThisProcess {};

// Who is waiting in Feed::next() on this thread.
thread_local const Call* listener = nullptr;

// The caller's callbacks last only for its call, and the workers outlive that.
RunOptions lasting_options(const RunOptions& given) {
  RunOptions options = {static_cast<const Limits&>(given)};
  options.log = [](LogLevel level, const std::string& message) {
    if (listener != nullptr) listener->log(level, message);
  };
  return options;
}

void pass_on_messages(Call& from, const Call& to) {
  struct Listening {
    const Call* outer;
    ~Listening() { listener = outer; }
  } const listening = {std::exchange(listener, &to)};
  try {
    from.check();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whoever stopped it says why.
  }
}

}  // namespace

Feed::Feed(Errand errand, Call& caller)
    : process_(&per_process<ThisProcess>()),
      errand_(std::move(errand)),
      call_(lasting_options(caller.options())),
      ration_(call_, "loader"),
      plan_(plan_feed(*errand_.catalog, errand_.order,
                      errand_.whole.empty() ? errand_.sizes() : std::vector<std::size_t>(), ration_,
                      caller)) {
  allowance_.emplace(ration_.budget(), plan_.limit, plan_.memory, caller);
  if (errand_.whole.empty()) allowance_->make_lasting();
  allowance_->charge(plan_.overhead);
  conveyor_.emplace(errand_, plan_, *allowance_, call_, caller);
  call_.timing().note(JobNote{.workers = plan_.workers,
                              .threads = caller.options().threads.value_or(settings().threads),
                              .few_requests = plan_.few_requests,
                              .remote_source = plan_.requests > 0});
  cpu_pool().grow_to(static_cast<std::size_t>(plan_.workers));
  const Lock lock(mutex_);
  add_worker();
}

bool Feed::inherited() const { return process_ != &per_process<ThisProcess>(); }

std::optional<Loader::Batch> Feed::next(Call& caller, FunctionRef<void()> tick) {
  pass_on_messages(call_, caller);
  Lock lock(mutex_);
  const auto has_news = [&] { return halted_ || conveyor_->has_batch() || conveyor_->ended(); };
  while (!has_news()) {
    conveyor_->ask();
    add_worker();
    if (changed_.wait_for(lock, kFeedTick, has_news)) break;
    lock.unlock();
    pass_on_messages(call_, caller);
    caller.check();
    tick();
    lock.lock();
  }
  // Batches that were full before a failure are still good.
  if (!conveyor_ || !conveyor_->has_batch() || (halted_ && !error_)) {
    end(lock);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return std::nullopt;
  }
  conveyor_->ask();
  Conveyor::Filled filled = conveyor_->take_batch();
  if (conveyor_->ended()) end(lock);
  add_worker();
  lock.unlock();
  Loader::Batch batch = {std::move(filled.indices)};
  for (auto& memory : filled.values) {
    batch.values.push_back(lend(batch.values.size(), std::move(memory)));
  }
  return batch;
}

std::shared_ptr<void> Feed::lend(std::size_t field, BatchShelf::Pointer memory) {
  const auto give_back = [feed = weak_from_this(), field](BatchMemory* lent) {
    BatchShelf::Pointer returned(lent);
    const std::shared_ptr<Feed> owner = feed.lock();
    if (owner && !owner->inherited()) owner->take_back(field, std::move(returned));
  };
  const std::shared_ptr<BatchMemory> lent(memory.release(), give_back);
  return {lent, lent->data()};
}

void Feed::take_back(std::size_t field, BatchShelf::Pointer memory) {
  const Lock lock(mutex_);
  if (halted_) return;
  try {
    memory = conveyor_->take_back(field, std::move(memory));
    add_worker();
  } catch (...) {
    note_failure();
  }
}

void Feed::stop() {
  Lock lock(mutex_);
  end(lock);
  error_ = nullptr;
}

void Feed::end(Lock& lock) {
  halted_ = true;
  call_.stop();
  changed_.notify_all();
  changed_.wait(lock, [&] { return workers_ == 0 && fetches_ == 0; });
  if (!allowance_) return;
  stats_ = call_.stats();
  stats_.peak_memory = allowance_->peak();
  fetched_.clear();
  workspaces_.clear();
  conveyor_.reset();
  allowance_.reset();
}

Stats Feed::stats() {
  const Lock lock(mutex_);
  if (!allowance_) return stats_;
  Stats stats = call_.stats();
  stats.peak_memory = allowance_->peak();
  return stats;
}

std::uint64_t Feed::held() {
  const Lock lock(mutex_);
  return allowance_ ? allowance_->held() : 0;
}

// A failure stops the call, so other threads may report that stop before it.
void Feed::note_failure() {
  bool interrupt = false;
  try {
    throw;
  } catch (const Error& error) {
    interrupt = error.kind() == ErrorKind::interrupted;
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is kept below.
  }
  if (!halted_ || (only_interrupted_ && !interrupt)) {
    error_ = std::current_exception();
    only_interrupted_ = interrupt;
  }
  halted_ = true;
  call_.stop();
  changed_.notify_all();
}

// Called before the number of workers changes. Those that were idle waited for what is in flight.
void Feed::note_hunger() {
  if (plan_.requests == 0) return;
  const auto now = Clock::now();
  const auto waited = now - std::exchange(hunger_noted_, now);
  if (fetches_ > 0) call_.timing().add(Work::storage, (plan_.workers - workers_) * waited);
}

void Feed::add_worker() {
  if (halted_ || workers_ == plan_.workers) return;
  try {
    note_hunger();
    cpu_pool().submit([this] { drain(); });
    ++workers_;
  } catch (...) {
    note_failure();
  }
}

void Feed::start_fetches() {
  while (requests_ < plan_.requests) {
    auto step = conveyor_->next_step();
    if (!step) return;
    ++requests_;
    if (!step->load->fetches()) {
      fetched_.push_back(std::move(*step));
      continue;
    }
    step->fetched = std::make_unique<Fetched>();
    if (fetches_ == 0) note_hunger();
    io_pool().submit(
        [this, held = std::make_shared<Conveyor::Step>(std::move(*step))] { fetch(*held); });
    ++fetches_;
  }
}

void Feed::fetch(Conveyor::Step& step) {
  Lock lock(mutex_, std::defer_lock);
  try {
    call_.check();
    step.load->fetch(step.box, *step.fetched, *allowance_);
    lock.lock();
    fetched_.push_back(std::move(step));
    add_worker();
  } catch (...) {
    // The task outlives the feed, so the feed's memory must not stay with it.
    step = {};
    if (!lock.owns_lock()) lock.lock();
    note_failure();
  }
  if (--fetches_ == 0 && halted_) changed_.notify_all();
}

bool Feed::deliver(Lock& lock) {
  const auto delivery = conveyor_->next_delivery();
  if (!delivery) return false;
  add_worker();
  lock.unlock();
  {
    const Timed timed(call_, Work::decode);
    delivery->run();
  }
  lock.lock();
  if (conveyor_->finished(*delivery)) changed_.notify_all();
  return true;
}

bool Feed::read(Lock& lock, Workspace& workspace) {
  std::optional<Conveyor::Step> step;
  if (plan_.requests == 0) {
    step = conveyor_->next_step();
  } else if (!fetched_.empty()) {
    step = std::move(fetched_.front());
    fetched_.pop_front();
  }
  if (!step) return false;
  add_worker();
  lock.unlock();
  {
    const Timed timed(call_, Work::decode);
    step->load->read(step->box, step->fetched.get(), workspace);
    step->fetched.reset();
  }
  lock.lock();
  conveyor_->finished(*step);
  if (plan_.requests > 0) --requests_;
  return true;
}

void Feed::drain() {
  Lock lock(mutex_);
  std::unique_ptr<Workspace> workspace;
  bool steps_aside = false;
  try {
    if (workspaces_.empty()) workspaces_.push_back(std::make_unique<Workspace>(*allowance_, call_));
    workspace = std::move(workspaces_.back());
    workspaces_.pop_back();
    while (!halted_ && !steps_aside) {
      start_fetches();
      // Deliveries come first: they free slots, and find what was just read in the cache.
      if (!deliver(lock) && !read(lock, *workspace)) break;
      steps_aside = cpu_pool().crowded();
    }
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    note_failure();
  }
  if (workspace) workspaces_.push_back(std::move(workspace));
  note_hunger();
  --workers_;
  // To the back of the queue, so that other calls get their turn.
  if (steps_aside) add_worker();
  if (workers_ == 0 && halted_) changed_.notify_all();
}

}  // namespace headrace::loading
