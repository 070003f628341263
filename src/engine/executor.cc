#include "engine/executor.h"

#include "base/thread_pool.h"
#include "engine/job_note.h"

namespace headrace {

Executor::Executor(const Job& job, const Schedule& schedule, Ration& ration,
                   std::string_view activity)
    : schedule_(schedule),
      ration_(ration),

      value_size_(job.value_size),
      total_(job.count.product()),
      allowance_(ration.budget(), ration.limit() - ration.baseline(),
                 static_cast<std::uint64_t>(schedule.staff.memory), ration.call()),
      own_meter_(ration.call(), activity, total_ * value_size_),
      meter_(ration.meter() != nullptr ? *ration.meter() : own_meter_) {
  allowance_.charge(static_cast<std::uint64_t>(schedule.staff.overhead));
  note_job(job, schedule, call());
  ration.note_start(static_cast<std::uint64_t>(schedule.staff.memory));
}

Executor::~Executor() {
  ration_.note_end(static_cast<std::uint64_t>(schedule_.staff.memory), allowance_.peak());
}

void Executor::run(const Pass& pass) {
  Dispatcher dispatcher(pass, schedule_.staff);
  std::unique_lock lock(mutex_);
  pass_ = &pass;
  dispatcher_ = &dispatcher;
  hunger_noted_ = Clock::now();
  if (schedule_.staff.workers == 1 && !dispatcher.fetches()) {
    // Waking another thread would cost a small read more than the read itself.
    ++workers_;
    lock.unlock();
    drain(true);
    lock.lock();
  } else {
    cpu_pool().grow_to(static_cast<std::size_t>(schedule_.staff.workers));
    add_worker();
  }
  while (!idle_.wait_for(lock, call().poll_interval(),
                         [&] { return workers_ == 0 && fetches_ == 0; })) {
    if (error_) continue;
    try {
      lock.unlock();
      tick();
      lock.lock();
    } catch (...) {
      lock.lock();
      fail_pass();
    }
  }
  if (error_) std::rethrow_exception(error_);
}

void Executor::fail_pass() {
  if (!error_) error_ = std::current_exception();
  call().stop();
}

// Called before the number of workers changes. Those that were idle waited for what is in flight.
void Executor::note_hunger() {
  if (!dispatcher_->fetches()) return;
  const auto now = Clock::now();
  const auto waited = now - std::exchange(hunger_noted_, now);
  if (fetches_ > 0)
    call().timing().add(Work::storage, (schedule_.staff.workers - workers_) * waited);
}

void Executor::add_worker() {
  if (error_ || workers_ == schedule_.staff.workers) return;
  try {
    note_hunger();
    cpu_pool().submit([this] { drain(false); });
    ++workers_;
  } catch (...) {
    fail_pass();
  }
}

void Executor::start_fetches() {
  while (auto step = dispatcher_->next_fetch()) {
    io_pool().submit(
        [this, held = std::make_shared<Dispatcher::Step>(std::move(*step))] { fetch(*held); });
    ++fetches_;
  }
}

void Executor::fetch(Dispatcher::Step& step) {
  std::unique_lock lock(mutex_, std::defer_lock);
  try {
    call().check();
    step.phase->source->fetch(step.box, *step.fetched, allowance_);
    lock.lock();
    dispatcher_->fetched(std::move(step));
    add_worker();
  } catch (...) {
    // The task outlives the job, so the job's memory must not stay with it.
    step.fetched.reset();
    if (!lock.owns_lock()) lock.lock();
    fail_pass();
  }
  if (--fetches_ == 0) idle_.notify_all();
}

void Executor::drain(bool on_calling_thread) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Workspace> workspace;
  bool steps_aside = false;
  try {
    if (workspaces_.empty()) workspaces_.push_back(std::make_unique<Workspace>(allowance_, call()));
    workspace = std::move(workspaces_.back());
    workspaces_.pop_back();
    for (int own = -1; !error_ && !steps_aside;) {
      start_fetches();
      auto step = dispatcher_->next_step(own);
      if (const std::int64_t volume = dispatcher_->take_skipped(); pass_->advances) skip(volume);
      // Tiles may have ended just now, and made room for more.
      if (!step && dispatcher_->can_fetch()) continue;
      if (!step) break;
      add_worker();
      const bool advances = pass_->advances && step->phase == &pass_->phases.back();
      lock.unlock();

      on_calling_thread ? tick() : call().check();
      {
        const Timed timed(call(), step->phase->work);
        step->phase->run(*step->tile, step->box, step->fetched.get(), *workspace);
      }
      step->fetched.reset();
      if (advances) count(step->box.volume(), false);
      steps_aside = !on_calling_thread && cpu_pool().crowded();

      lock.lock();
      dispatcher_->finished(*step);
    }
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    fail_pass();
  }
  if (workspace) workspaces_.push_back(std::move(workspace));
  note_hunger();
  --workers_;
  // To the back of the queue, so that other calls get their turn.
  if (steps_aside) add_worker();
  if (workers_ == 0) idle_.notify_all();
}

void Executor::skip(std::int64_t volume) { count(volume, true); }

void Executor::count(std::int64_t volume, bool skipped) {
  if (volume == 0) return;
  // Objects that are merged again would count twice.
  const std::int64_t left = total_ - std::min(done_.fetch_add(volume), total_);
  const std::uint64_t bytes = std::min(volume, left) * value_size_;
  skipped ? meter_.skip(bytes) : meter_.advance(bytes);
}

std::uint64_t Executor::held() {
  return ration_.held(static_cast<std::uint64_t>(schedule_.staff.memory), allowance_.held());
}

void Executor::tick() {
  call().check();
  if (tick_) tick_();
  meter_.report_if_due([this] { return held(); });
}

void Executor::report_end() { &meter_ == &own_meter_ ? meter_.report_end(held()) : skip(total_); }

}  // namespace headrace
