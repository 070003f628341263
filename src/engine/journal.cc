#include "engine/journal.h"

#include "base/fail.h"
#include "base/os.h"
#include "format/document.h"

namespace headrace {
namespace {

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
      record_(std::move(record)) {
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

void Journal::end_clearing() {
  const std::scoped_lock lock(mutex_);
  record_.clearing = false;
  changed_ = true;
}

void Journal::forget_progress() {
  const std::scoped_lock lock(mutex_);
  record_.done = {};
  record_.finished = record_.stored = 0;
  record_.clearing = !record_.at;
  changed_ = true;
}

void Journal::bridge_with(Vacant vacant) {
  const std::scoped_lock lock(mutex_);
  vacant_ = std::move(vacant);
}

bool Journal::due() {
  const std::scoped_lock lock(mutex_);
  return changed_ && Clock::now() - last_save_ >= interval_;
}

void Journal::bridge_gaps() {
  const IdSet::Runs& runs = record_.done.runs();
  if (!vacant_ || runs.size() < bridge_from_) return;
  IdSet bridged;
  for (auto next = runs.begin(); next != runs.end();) {
    auto [start, end] = std::pair<std::int64_t, std::int64_t>(*next);
    for (++next; next != runs.end() && vacant_(end, next->first); ++next) end = next->second;
    bridged.append(start, end);
  }
  record_.done = std::move(bridged);
  bridge_from_ = std::max(bridge_from_, 2 * record_.done.runs().size());
}

std::unique_ptr<Object> Journal::open_own(Call& call) {
  Document document = read_document(store_, name_.key(), call, true);
  std::optional<std::string> owner;
  if (document) owner = parse_journal(document.text, store_.name(name_.key())).owner;
  // A save that was cut short may have arrived all the same.
  if (owner != stored_owner_ && owner != record_.owner) fail_taken_over();
  return std::move(document.object);
}

void Journal::check_owner(Call& call) { open_own(call); }

void Journal::save(Call& call) {
  std::unique_lock lock(mutex_);
  bridge_gaps();
  const std::string text = to_text(record_);
  changed_ = false;
  lock.unlock();

  const std::unique_ptr<Object> old = open_own(call);
  if (!write_document(store_, name_.key(), text, Expect::same_as(old.get()),
                      {.staging = name_.staging, .durable = sync_}, call)) {
    fail_taken_over();
  }
  stored_owner_ = record_.owner;
  lock.lock();
  last_save_ = Clock::now();
}

void Journal::remove(Call& call) {
  // The journal goes last: while it is there, the same command tidies up what is left.
  store_.erase_folder(name_.staging, [](std::string_view /*key*/) { return true; }, call);
  const std::string key = name_.key();
  if (sync_) store_.sync_keys({&key, 1});
  static_cast<void>(store_.erase(key, Expect::anything(), call));
  stored_owner_.reset();
  if (sync_) store_.sync_keys({&key, 1});
}

void Journal::fail_taken_over() const {
  fail(ErrorKind::changed, "{}: another process has taken over this copy, so this one stops",
       store_.name());
}

}  // namespace headrace
