#include "engine/journal/destination.h"

#include "base/fail.h"
#include "engine/journal/overwrite.h"
#include "format/node.h"

namespace headrace {
namespace {

// Ctrl-C must be answered within a second.
constexpr auto kLastSave = std::chrono::milliseconds(400);
// Another run of the same part takes seconds at least, so asking more often would gain nothing.
constexpr auto kClaimInterval = std::chrono::milliseconds(200);

}  // namespace

Destination::Destination(Store& store, const WriteIntent& intent, bool sync, Call& call)
    : store_(store),
      name_(intent.journal_name()),
      sync_(sync),
      call_(call),
      claim_(store.claim(name_.staging, call)) {
  while (!claim_ && intent.part) {
    call.sleep(kClaimInterval);
    claim_ = store.claim(name_.staging, call);
  }
  if (!claim_) {
    fail(ErrorKind::unfinished, "{}: another process is running {} copy now. Wait for it to end.",
         store.name(), intent.creates ? "a" : "the same");
  }
  try {
    start_journal(intent);
  } catch (...) {
    tidy_up();
    throw;
  }
}

Destination::~Destination() {
  if (!completing_) tidy_up();
}

void Destination::start_journal(const WriteIntent& intent) {
  JobStart start = examine(store_, intent, call_);
  // Progress that was not synced counts for a run with sync only if it can be made durable now.
  if (start.record.unsynced_boot && sync_ && !store_.sync_all()) {
    start.record = intent.job;
    start.record.clearing = intent.creates;
  }
  finished_earlier_ = start.record.finished;
  const bool resumed = start.previous_owner.has_value();
  journal_ = std::make_unique<Journal>(store_, name_, std::move(start.record), start.previous_owner,
                                       sync_);
  journal_->save(call_);
  // The drafts that a killed run has left.
  if (resumed || !store_.remote()) {
    store_.erase_folder(
        name_.staging, [&](std::string_view key) { return key != name_.staging; }, call_);
  }
  if (!journal_->clearing()) return;
  try {
    erase_old_contents(store_, intent, *journal_, sync_, call_);
  } catch (const Error& error) {
    // Where nothing may be erased, the old array is whole and no rerun can finish this job.
    if (error.kind() != ErrorKind::permission || !store_.remote()) throw;
    call_.carry_on();
    if (!resumed && find_node(store_, call_) != NodeKind::none) journal_->remove([] {}, call_);
    throw;
  }
}

void Destination::complete(const Metadata* metadata) {
  if (metadata != nullptr) {
    journal_->check_owner(call_);
    static_cast<void>(
        write_metadata(store_, *metadata, false,
                       {.staging = name_.staging, .durable = sync_, .uncontended = true}, call_));
  }
  completing_ = true;
  // The work is done, so an interrupt now would only leave litter.
  Call last(std::chrono::minutes(5));
  journal_->remove([&] { claim_.reset(); }, last);
}

void Destination::tidy_up() noexcept {
  try {
    Call last(kLastSave);
    if (journal_ && journal_->saved()) {
      if (journal_->due() || journal_->clearing() || !store_.remote()) journal_->save(last);
    } else if (!store_.remote()) {
      store_.erase_folder(name_.staging, [](std::string_view /*key*/) { return true; }, last);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error matters more.
  }
}

}  // namespace headrace
