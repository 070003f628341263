#include "engine/target/committer.h"

#include <utility>

#include "engine/target/band_sink.h"
#include "runtime/thread_pool.h"
#include "runtime/timing.h"
#include "runtime/wait.h"
#include "store/change_counter.h"

namespace headrace {
namespace {

// How long a batch that is not full may wait. It trades the work that a kill loses against the
// number of syncs.
constexpr auto kBatchInterval = std::chrono::milliseconds(200);
// Bounds the dirty pages, and so how long a sync can hold up Ctrl-C.
constexpr std::uint64_t kMaxBatchBytes = 128 * kMiB;
// A batch with fewer objects is not full, however small the backlog, so that many share one sync.
constexpr std::size_t kMinFullBatch = 64;

}  // namespace

Committer::Committer(Store& store, bool sync, int backlog, Journal* journal, Call& call,
                     BandSink* sink)
    : store_(store),
      sink_(sink),
      uploads_(sink == nullptr && store.remote()),
      batches_(sync && !uploads_),
      backlog_(static_cast<std::size_t>(backlog)),
      journal_(journal),
      call_(call) {}

Committer::~Committer() {
  std::unique_lock lock(mutex_);
  if (tasks_ > 0) call_.stop();
  changed_.wait(lock, [&] { return tasks_ == 0; });
}

bool Committer::erase(const std::string& key, const Expect& expect) {
  try {
    return store_.erase(key, expect, call_);
  } catch (const Error& error) {
    // The store has just learned that it may not erase. Reporting a conflict makes the next attempt
    // store the fill value instead.
    if (error.kind() == ErrorKind::permission && !store_.write_safety("", call_).erasures)
      return false;
    throw;
  }
}

bool Committer::apply(FinishedObject& object) {
  call_.check();
  if (sink_ != nullptr) {
    call_.counters().bytes_written += object.size;
    return true;
  }
  const Expect expect =
      object.merged_with ? Expect::same_as(object.merged_with->object.get()) : Expect::anything();
  const ScopedChange changing(std::string_view(object.key).substr(object.prefix_size));
  bool done = true;
  if (object.draft) {
    done = object.draft->commit(expect, call_);
  } else if (object.erase) {
    done = erase(object.key, expect);
  }
  if (done && object.draft && object.counts) {
    call_.counters().objects_written += 1;
    call_.counters().bytes_written += object.size;
  }
  // Release these here, so that the old object's lock is not held during a sync.
  object.merged_with.reset();
  object.draft.reset();
  if (!done) add_conflict(object.number);
  return done;
}

void Committer::sync_data(const Batch& batch) {
  if (sink_ != nullptr) {
    if (!batch.empty()) sink_->sync();
    return;
  }
  std::vector<Draft*> drafts;
  for (const FinishedObject& object : batch) {
    if (object.draft) drafts.push_back(object.draft.get());
  }
  store_.sync_drafts(drafts);
}

void Committer::commit(Batch& batch) {
  if (batches_) sync_data(batch);
  std::vector<std::string> keys;
  std::vector<const FinishedObject*> applied;
  for (FinishedObject& object : batch) {
    const bool changes = object.draft || object.erase;
    if (!apply(object)) continue;
    if (changes) keys.push_back(std::move(object.key));
    applied.push_back(&object);
  }
  if (batches_ && sink_ == nullptr) store_.sync_keys(keys);
  if (journal_ == nullptr) return;
  for (const FinishedObject* object : applied) journal_->record(object->ordinal, object->size > 0);
}

void Committer::add(FinishedObject object) {
  const bool changes_nothing = !object.draft && !object.erase && object.size == 0;
  const bool commit_now = (!batches_ && !uploads_) || changes_nothing;
  Batch one;
  one.push_back(std::move(object));
  if (commit_now) {
    if (apply(one[0]) && journal_ != nullptr) journal_->record(one[0].ordinal, one[0].size > 0);
    return;
  }
  const ScopedTimer timed(call_, batches_ ? Work::sync : Work::write);
  std::unique_lock lock(mutex_);
  wait_or_rethrow(lock, [&] {
    if (batch_.size() + in_flight_ < backlog_ && batch_bytes_ < kMaxBatchBytes) return true;
    if (!batch_.empty()) start_flush();
    return false;
  });
  if (batches_) {
    batch_bytes_ += one[0].size;
    batch_.push_back(std::move(one[0]));
    if (batch_is_full()) start_flush();
  } else {
    start_background_commit(std::move(one), /*flushes=*/false);
  }
}

void Committer::add_conflict(std::int64_t number) {
  const std::scoped_lock lock(mutex_);
  conflicts_.push_back(number);
}

bool Committer::batch_is_full() const {
  // The other half of the backlog fills while this one is synced.
  return batch_.size() >= std::max<std::size_t>(backlog_ / 2, kMinFullBatch) ||
         batch_bytes_ >= kMaxBatchBytes;
}

void Committer::start_flush() {
  if (flushing_) return;
  batch_bytes_ = 0;
  start_background_commit(std::exchange(batch_, {}), /*flushes=*/true);
}

void Committer::start_background_commit(Batch batch, bool flushes) {
  const std::size_t objects = batch.size();
  io_pool().submit([this, held = std::make_shared<Batch>(std::move(batch)), objects, flushes] {
    std::exception_ptr error;
    try {
      commit(*held);
      if (flushes && journal_ != nullptr && journal_->due()) journal_->save(call_);
    } catch (...) {
      error = std::current_exception();
    }
    // The pool may destroy this task after the job has ended, so destroy the drafts here.
    held->clear();
    const std::scoped_lock lock(mutex_);
    if (!error_) std::swap(error_, error);
    in_flight_ -= objects;
    --tasks_;
    if (flushes) {
      flushing_ = false;
      last_flush_ = Clock::now();
    }
    changed_.notify_all();
  });
  in_flight_ += objects;
  ++tasks_;
  flushing_ |= flushes;
}

void Committer::wait_or_rethrow(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> condition) {
  wait_until(lock, changed_, [&] { return error_ || condition(); }, call_);
  if (error_) std::rethrow_exception(error_);
}

void Committer::tick() {
  const std::scoped_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  const bool batch_due = !batch_.empty() && Clock::now() - last_flush_ >= kBatchInterval;
  if (batch_due || (batch_.empty() && journal_ != nullptr && journal_->due())) start_flush();
}

std::vector<std::int64_t> Committer::finish() {
  const ScopedTimer timed(call_, batches_ ? Work::sync : Work::write);
  std::unique_lock lock(mutex_);
  wait_or_rethrow(lock, [&] {
    if (in_flight_ > 0 && !batches_ && journal_ != nullptr && journal_->due()) start_flush();
    return tasks_ == 0;
  });
  Batch rest = std::exchange(batch_, {});
  batch_bytes_ = 0;
  lock.unlock();
  commit(rest);
  lock.lock();
  return std::exchange(conflicts_, {});
}

}  // namespace headrace
