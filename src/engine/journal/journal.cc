#include "engine/journal/journal.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "format/document.h"

namespace headrace {
namespace {

// The least time between saves. It trades the work that a kill loses against the cost of saving.
constexpr auto kLocalInterval = std::chrono::milliseconds(50);
// Google Cloud Storage takes one write a second to each object.
constexpr auto kRemoteInterval = std::chrono::milliseconds(1200);

}  // namespace

Journal::Journal(Store& store, JournalName name, JournalRecord record,
                 std::optional<std::string> previous_owner, bool sync)
    : store_(store),
      name_(std::move(name)),
      earlier_(record.done),
      sync_(sync),
      interval_(store.remote() ? kRemoteInterval : kLocalInterval),
      stored_owner_(std::move(previous_owner)),
      record_(std::move(record)),
      must_recheck_source_(earlier_.size() > 0) {
  record_.owner = fmt::format("{:016x}", os::random_number());
  record_.unsynced_boot = sync || store.remote() ? std::nullopt : std::optional(os::boot_id());
}

void Journal::record(std::int64_t object, bool stored) {
  const std::scoped_lock lock(mutex_);
  if (!record_.done.insert(object)) return;
  ++record_.finished;
  if (stored) ++record_.stored;
  changed_ = true;
}

std::int64_t Journal::stored() {
  const std::scoped_lock lock(mutex_);
  return record_.stored;
}

void Journal::note_source(std::int64_t id, const Object* object, std::uint64_t digest) {
  const auto dates = object != nullptr ? object->dates() : std::nullopt;
  const bool reliable = object == nullptr || !object->version().empty();
  const std::scoped_lock lock(mutex_);
  SourceVersionLog& log = record_.source_log;
  if (log.seen.insert(id)) log.digest += digest;
  if (object == nullptr) return;
  log.reliable &= reliable;
  if (dates && !first_read_) first_read_ = dates->opened;
  must_recheck_source_ |=
      !dates || !Object::Dates{dates->modified, first_read_.value_or(0)}.is_old_enough();
}

SourceVersionLog Journal::source_log() {
  const std::scoped_lock lock(mutex_);
  return record_.source_log;
}

bool Journal::must_recheck_source() {
  const std::scoped_lock lock(mutex_);
  return must_recheck_source_;
}

void Journal::require_source_recheck() {
  const std::scoped_lock lock(mutex_);
  must_recheck_source_ = true;
}

void Journal::end_clearing() {
  const std::scoped_lock lock(mutex_);
  record_.clearing = false;
  changed_ = true;
}

void Journal::forget_progress() {
  const std::scoped_lock lock(mutex_);
  record_.done = {};
  record_.source_log = {};
  record_.finished = record_.stored = 0;
  record_.clearing = !record_.at;
  changed_ = true;
}

void Journal::merge_gaps_where(NeedsNoWork needs_no_work) {
  const std::scoped_lock lock(mutex_);
  needs_no_work_ = std::move(needs_no_work);
}

bool Journal::has_unsaved_changes() {
  const std::scoped_lock lock(mutex_);
  return changed_;
}

bool Journal::due() {
  const std::scoped_lock lock(mutex_);
  return changed_ && can_replace_ && Clock::now() - last_save_ >= interval_;
}

void Journal::merge_gaps() {
  const IdSet::Runs& runs = record_.done.runs();
  if (!needs_no_work_ || runs.size() < merge_threshold_) return;
  IdSet merged;
  for (auto next = runs.begin(); next != runs.end();) {
    auto [start, end] = std::pair<std::int64_t, std::int64_t>(*next);
    for (++next; next != runs.end() && needs_no_work_(end, next->first); ++next) end = next->second;
    merged.append(start, end);
  }
  record_.done = std::move(merged);
  merge_threshold_ = std::max(merge_threshold_, 2 * record_.done.runs().size());
}

// Opens the stored journal, or returns null if there is none. Throws if it is another run's.
std::unique_ptr<Object> Journal::open_own(Call& call) {
  Document document = read_document(store_, name_.key(), call);
  std::optional<std::string> owner;
  if (document) owner = parse_journal(document.text, store_.name(name_.key())).owner;
  // A save that was cut short may have arrived all the same.
  if (owner != stored_owner_ && owner != record_.owner &&
      (stored_owner_ || !is_marked_removed(store_, name_.key(), document.text, call))) {
    fail_taken_over();
  }
  return std::move(document.object);
}

void Journal::check_owner(Call& call) { open_own(call); }

void Journal::save(Call& call) {
  std::unique_lock lock(mutex_);
  merge_gaps();
  const std::string text = to_text(record_);
  changed_ = false;
  lock.unlock();

  const std::unique_ptr<Object> old = open_own(call);
  bool denied = false;
  try {
    if (!write_document(store_, name_.key(), text, Expect::same_as(old.get()),
                        {.staging = name_.staging, .durable = sync_}, call)) {
      fail_taken_over();
    }
  } catch (const Error& error) {
    // On Google Cloud Storage, replacing an object takes the right to erase it.
    denied = error.kind() == ErrorKind::permission && store_.remote() && saved();
    if (!denied) throw;
  }
  stored_owner_ = record_.owner;
  lock.lock();
  can_replace_ = !denied;
  last_save_ = Clock::now();
}

void Journal::remove(FunctionRef<void()> on_gone, Call& call) {
  // The journal goes last: while it is there, running the same command again cleans up the rest.
  store_.erase_folder(name_.staging, [](std::string_view /*key*/) { return true; }, call);
  const std::string key = name_.key();
  if (sync_) store_.sync_keys({&key, 1});
  remove_document(store_, key, call);
  stored_owner_.reset();
  on_gone();
  if (sync_) store_.sync_keys({&key, 1});
}

void Journal::fail_taken_over() const {
  fail(ErrorKind::changed, "{}: another process has taken over this copy, so this one stops",
       store_.name());
}

}  // namespace headrace
