#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "engine/journal/journal_record.h"

namespace headrace {

// A running job's journal: one small object, replaced whole. Losing a save only repeats work.
// Thread-safe, but only one thread may save at a time.
class Journal {
 public:
  // Whether all of the objects [start, end) need no work.
  using NeedsNoWork = std::function<bool(std::int64_t start, std::int64_t end)>;

  // `previous_owner` is that of the journal which is in the store now, if there is one.
  Journal(Store& store, JournalName name, JournalRecord record,
          std::optional<std::string> previous_owner, bool sync);

  const std::string& staging() const { return name_.staging; }
  // What earlier runs finished. It does not change.
  const IdSet& earlier() const { return earlier_; }
  bool clearing() const { return record_.clearing; }
  // Whether this run's journal is in the store, as far as is known.
  bool saved() const { return stored_owner_ == record_.owner; }

  // The object must be committed, and with sync on, durable.
  void record(std::int64_t object, bool stored);
  // How many of the finished objects are not all fill.
  std::int64_t stored();
  // For a source that cannot be listed: the object with this id, or its absence, has been used.
  void note_source(std::int64_t id, const Object* object, std::uint64_t digest);
  SourceLog source_log();
  // False if their dates show that all those objects are older than this run, which began the job.
  bool doubts_source();
  void doubt_source();
  void end_clearing();
  void forget_progress();
  // Lets a sparse job's journal stay small.
  void merge_gaps_where(NeedsNoWork needs_no_work);

  // Whether there is something new, and for due(), the last save is long enough ago.
  bool has_news();
  bool due();
  // Throws ErrorKind::changed if another process has taken the job over.
  void save(Call& call);
  // The same check by itself.
  void check_owner(Call& call);
  // When the job has ended. `on_gone` runs as soon as the journal is.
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
  std::size_t merge_threshold_ = 1024;
  bool changed_ = false;
  bool doubts_source_;
  bool can_replace_ = true;
  std::optional<std::int64_t> first_read_;  // By the source's clock.
  Clock::time_point last_save_;
};

}  // namespace headrace
