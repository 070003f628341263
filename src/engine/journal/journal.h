#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "engine/journal/journal_record.h"

namespace headrace {

// A running job's journal, from which a later run resumes. Thread-safe, but only one thread may
// save at a time.
//
// Invariants:
// - The journal is one small object, and each save replaces it whole.
// - An object is recorded only after it has been committed, and with sync on, made durable. So the
//   stored journal may lag behind the destination but is never ahead of it, and losing a save only
//   repeats work. Progress on a local disk without sync counts only until the machine reboots.
// - Each run has a random owner id. A save is conditional on the stored journal being the one that
//   this run took over or last wrote. So a run that has been taken over fails at its next save.
// - Finished objects are kept as ranges. A sparse job skips objects, which would leave many short
//   ranges, so gaps that need no work are merged into their neighbours.
class Journal {
 public:
  // Whether none of the objects [start, end) needs any work.
  using NeedsNoWork = std::function<bool(std::int64_t start, std::int64_t end)>;

  // `previous_owner` is that of the journal which is in the store now, if there is one.
  Journal(Store& store, JournalName name, JournalRecord record,
          std::optional<std::string> previous_owner, bool sync);

  // The folder for the job's drafts.
  const std::string& staging() const { return name_.staging; }
  // What earlier runs finished. It does not change.
  const IdSet& earlier() const { return earlier_; }
  // Whether the destination's old contents still have to be erased.
  bool clearing() const { return record_.clearing; }
  // As JournalRecord::folders. They do not change.
  const std::set<std::string>& folders() const { return record_.folders; }
  // Whether this run's journal is in the store, as far as is known.
  bool saved() const { return stored_owner_ == record_.owner; }

  // Records a finished object, by its ordinal in the job. `stored` is false if it was all fill.
  void record(std::int64_t object, bool stored);
  // How many of the finished objects are not all fill.
  std::int64_t stored();
  // For a source that cannot be listed: logs that the object with this id was read. `object` is
  // null if it was absent.
  void note_source(std::int64_t id, const Object* object, std::uint64_t digest);
  SourceVersionLog source_log();
  // Whether the logged objects must be checked for changes when the job ends. That is not needed if
  // this run began the job, and their dates show that all are older than its first read.
  bool must_recheck_source();
  void require_source_recheck();
  void end_clearing();
  void forget_progress();
  // Sets the test for gaps that may be merged. An empty function turns merging off.
  void merge_gaps_where(NeedsNoWork needs_no_work);

  // Whether anything has changed since the last save.
  bool has_unsaved_changes();
  // Whether there are unsaved changes, and the last save was long enough ago.
  bool due();
  // Throws ErrorKind::changed if another process has taken the job over.
  void save(Call& call);
  // Makes that check without saving.
  void check_owner(Call& call);
  // Removes the drafts' folder and the journal. `on_gone` runs as soon as the journal is gone,
  // before that is synced.
  void remove(FunctionRef<void()> on_gone, Call& call);

 private:
  std::unique_ptr<Object> open_own(Call& call);
  void merge_gaps();
  [[noreturn]] void fail_taken_over() const;

  Store& store_;
  const JournalName name_;
  const IdSet earlier_;
  const bool sync_;
  const Clock::duration interval_;
  std::optional<std::string> stored_owner_;  // Used by the thread that saves.

  std::mutex mutex_;  // Guards all below.
  JournalRecord record_;
  NeedsNoWork needs_no_work_;
  // Gaps are merged once there are this many ranges. Fewer make a small journal anyway. It rises to
  // twice what a merge leaves, so that gaps which must stay are not tested at every save.
  std::size_t merge_threshold_ = 1024;
  bool changed_ = false;
  bool must_recheck_source_;
  bool can_replace_ = true;                 // False if the bucket refused to replace the journal.
  std::optional<std::int64_t> first_read_;  // By the source's clock.
  Clock::time_point last_save_;
};

}  // namespace headrace
