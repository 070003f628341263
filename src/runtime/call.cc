#include "runtime/call.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "headrace/error.h"
#include "runtime/call_reservation.h"
#include "runtime/settings.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

// Bounds the memory for messages that the calling thread has not delivered. Further ones are
// dropped.
constexpr std::size_t kMaxQueuedMessages = 1000;

// How many Call::MemoryHeldScope objects live on this thread.
thread_local int memory_holders = 0;

Stats counts_of(const Counters& counters, Clock::time_point start) {
  return {
      .seconds = std::chrono::duration<double>(Clock::now() - start).count(),
      .bytes_read = counters.bytes_read.get(),
      .bytes_decoded = counters.bytes_decoded.get(),
      .bytes_written = counters.bytes_written.get(),
      .bytes_spilled = counters.bytes_spilled.get(),
      .read_requests = counters.read_requests.get(),
      .objects_written = counters.objects_written.get(),
      .objects_skipped = counters.objects_skipped.get(),
      .chunks_passed_through = counters.chunks_passed_through.get(),
      .retries = counters.retries.get(),
  };
}

}  // namespace

Call::Call(RunOptions options)
    : options_(std::move(options)),
      own_budget_(options_.memory || memory_holders > 0 ? std::make_unique<Budget>() : nullptr),
      timing_(std::make_unique<Timing>(options_)) {}

Call::Call(Clock::duration timeout)
    : options_(), deadline_(Clock::now() + timeout), timing_(std::make_unique<Timing>(options_)) {}

Call::~Call() { timing_->end(counts_of(counters_, start_), start_); }

Call::MemoryHeldScope::MemoryHeldScope() { ++memory_holders; }
Call::MemoryHeldScope::~MemoryHeldScope() { --memory_holders; }

std::uint64_t Call::memory_limit() const {
  return options_.memory ? *options_.memory : settings().memory;
}

Budget& Call::budget() const {
  if (own_budget_) return *own_budget_;
  return call_reservation_ != nullptr ? call_reservation_->budget() : shared_budget();
}

Stats Call::stats() const {
  Stats stats = counts_of(counters_, start_);
  timing_->explain(stats, *this);
  return stats;
}

bool Call::stopped() {
  if (stopped_) return true;
  if (deadline_ && Clock::now() > *deadline_) stop();
  if (options_.interrupted && on_calling_thread() && Clock::now() - last_poll_ >= kPollInterval) {
    interrupted_ = options_.interrupted();
    if (interrupted_) stop();
    last_poll_ = Clock::now();
  }
  return stopped_;
}

void Call::check() {
  if (has_messages_ && on_calling_thread()) deliver_messages();
  if (stopped()) throw Error(ErrorKind::interrupted, "interrupted");
}

void Call::sleep(Clock::duration time) {
  const auto end = Clock::now() + time;
  for (auto now = Clock::now(); now < end; now = Clock::now()) {
    check();
    std::this_thread::sleep_for(std::min<Clock::duration>(end - now, kPollInterval));
  }
}

void Call::keep(std::shared_ptr<void> held) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(held));
}

void Call::log(LogLevel level, const std::string& message) const {
  if (!options_.log) return;
  std::unique_lock lock(mutex_);
  if (level == LogLevel::warning && !warned_.insert(fingerprint(message)).second) return;
  if (messages_.size() < kMaxQueuedMessages) messages_.emplace_back(level, message);
  has_messages_ = true;
  lock.unlock();
  if (on_calling_thread()) deliver_messages();
}

void Call::deliver_messages() const {
  std::unique_lock lock(mutex_);
  has_messages_ = false;
  const auto messages = std::exchange(messages_, {});
  lock.unlock();
  for (const auto& [level, message] : messages) options_.log(level, message);
}

}  // namespace headrace
