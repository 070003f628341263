#include "engine/journal/claimed_destination.h"

#include <atomic>
#include <utility>

#include "base/fail.h"
#include "engine/source/object_listing.h"
#include "format/n5/n5.h"
#include "format/node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "store/change_counter.h"

namespace headrace {
namespace {

// For saving the journal after an error or an interrupt. Ctrl-C must be answered within a second.
constexpr auto kFinalSaveTimeout = std::chrono::milliseconds(400);
// Another run of the same part takes seconds at least, so asking more often would gain nothing.
constexpr auto kClaimInterval = std::chrono::milliseconds(200);
// Bounds how long this run can erase the work of another that has taken over.
constexpr auto kOwnerCheckInterval = std::chrono::milliseconds(200);
// As many as S3 erases with one request.
constexpr std::size_t kKeysPerErasure = 1000;
// Erasing more keys than these, most of which were never stored, would take hours.
constexpr std::int64_t kMaxUnlistedErasures = 10'000'000;

// For a store whose listing may leave objects out. An old chunk that stayed would show through
// wherever the new array has only fill, so each key that the new arrays can have is erased.
void erase_unlisted(Store& store, const WriteIntent& intent, Call& call) {
  std::vector<std::string> keys;
  const auto add = [&](std::string key) {
    keys.push_back(std::move(key));
    if (keys.size() == kKeysPerErasure) store.erase_keys(std::exchange(keys, {}), call);
  };
  const auto add_documents = [&](const std::string& folder) {
    for (const char* name : {kZarr3Node, kZarr2Array, kZarr2Group, kZarr2Attributes, kN5Attributes})
      add(folder + name);
  };
  const auto add_array = [&](const Metadata& array) {
    if (!array.keys.folder.empty()) add_documents(array.keys.folder);
    const std::int64_t objects = array.grid.objects_along.product();
    if (objects > kMaxUnlistedErasures) {
      call.warn(store.name() +
                ": has too many chunks to erase each, so the server's listing is trusted");
      return;
    }
    for (std::int64_t number = 0; number < objects; ++number) add(array.key(number));
  };
  if (intent.creates) add_documents("");
  if (intent.for_each_array) intent.for_each_array(add_array);
  store.erase_keys(keys, call);
}

}  // namespace

ClaimedDestination::ClaimedDestination(Store& store, const WriteIntent& intent, bool sync,
                                       Call& call)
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
    clean_up();
    throw;
  }
}

ClaimedDestination::~ClaimedDestination() {
  if (!completing_) clean_up();
}

void ClaimedDestination::start_journal(const WriteIntent& intent) {
  StartDecision start = decide_start(store_, intent, call_);
  // Progress that was not synced counts for a run with sync only if it can be made durable now.
  if (start.record.unsynced_boot && sync_ && !store_.sync_all()) {
    std::set<std::string> folders = std::move(start.record.folders);
    start.record = intent.job;
    start.record.folders = std::move(folders);
    start.record.clearing = intent.creates;
  }
  finished_earlier_ = start.record.finished;
  const bool resumed = start.previous_owner.has_value();
  journal_ = std::make_unique<Journal>(store_, name_, std::move(start.record), start.previous_owner,
                                       sync_);
  journal_->save(call_);
  // Erase the drafts that a killed run has left.
  if (resumed || !store_.remote()) {
    store_.erase_folder(
        name_.staging, [&](std::string_view key) { return key != name_.staging; }, call_);
  }
  if (!journal_->clearing()) return;
  try {
    erase({""}, intent);
  } catch (const Error& error) {
    // If the bucket allows no deletion, the old array is intact and no rerun can finish this job.
    if (error.kind() != ErrorKind::permission || !store_.remote()) throw;
    call_.clear_stop();
    if (!resumed && find_node(store_, call_) != NodeKind::none) journal_->remove([] {}, call_);
    throw;
  }
}

void ClaimedDestination::erase(const std::vector<std::string>& folders, const WriteIntent& intent) {
  const ScopedChange changing;
  const std::string journal_key = name_.key();
  std::atomic<Clock::time_point> last_check = Clock::now();
  for (const bool metadata_only : {true, false}) {
    const auto is_erased = [&](std::string_view key) {
      if (Clock::now() - last_check.load() > kOwnerCheckInterval) {
        journal_->check_owner(call_);
        last_check = Clock::now();
      }
      const std::string_view top = key.substr(0, key.find('/'));
      return key != journal_key && top != name_.staging && top != intent.preserved_folder &&
             (!metadata_only || is_node_key(key));
    };
    for_each_request(folders.size(), store_, call_,
                     [&](std::size_t at) { store_.erase_folder(folders[at], is_erased, call_); });
    if (sync_ && !store_.sync_all()) store_.sync_keys({&journal_key, 1});
  }
  if (!store_.traits().lists_consistently) erase_unlisted(store_, intent, call_);
  journal_->end_clearing();
  // A bucket limits how often one object is written, so there this waits for the next regular save.
  if (!store_.remote()) journal_->save(call_);
}

void ClaimedDestination::complete(const Metadata* metadata) {
  if (metadata != nullptr) {
    journal_->check_owner(call_);
    static_cast<void>(
        write_metadata(store_, *metadata, false,
                       {.staging = name_.staging, .durable = sync_, .uncontended = true}, call_));
  }
  completing_ = true;
  // A separate call, which cannot be interrupted: the work is done, and stopping would leave the
  // journal behind.
  Call last(std::chrono::minutes(5));
  journal_->remove([&] { claim_.reset(); }, last);
}

void ClaimedDestination::clean_up() noexcept {
  try {
    Call last(kFinalSaveTimeout);
    if (journal_ && journal_->saved()) {
      if (journal_->due() || journal_->clearing() || !store_.remote()) journal_->save(last);
    } else if (!store_.remote()) {
      store_.erase_folder(name_.staging, [](std::string_view /*key*/) { return true; }, last);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error matters more.
  }
}

}  // namespace headrace
