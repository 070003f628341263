#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/journal.h"
#include "engine/region.h"

namespace headrace {

// What a job wants of the place that it writes to.
struct Intent {
  JournalRecord job;      // Its identity and size, with no progress.
  bool creates = true;    // It makes the array; otherwise it writes into one.
  bool resumable = true;  // If not, as for values in memory, it starts again.
  bool overwrite = false;
  bool owns_folder = false;  // No one else keeps anything in the journal's folder.
  std::string spared = {};   // A folder that overwriting leaves, since the source is there.
  // How many of these objects of the job are stored, if that can be told.
  std::function<std::optional<std::int64_t>(const IdSet&)> count_stored = {};
  // Set for a source that cannot be listed: what SourceLog::digest is now for these objects.
  std::function<std::uint64_t(const IdSet&)> ask_source = {};
  // Visits the arrays that it makes, with keys that count from the store's root.
  std::function<void(FunctionRef<void(const Metadata&)>)> each_array = {};
  // For one part of a job: its journal's name. It waits for another run of the same part.
  std::optional<JournalName> part = {};
};

// How a job will start, given what is there now.
struct Start {
  JournalRecord record;
  std::optional<std::string> previous_owner;
};

// Changes nothing. Throws, with the way out, unless the job may go ahead.
Start examine(Store& store, const Intent& intent, Call& call);

[[noreturn]] void refuse_changed_source(const Store& store, const Intent& intent, const Call& call);

// A place that one run of a job has taken. Until complete(), a journal there says how far it came.
class Destination {
 public:
  // Removes what is to be overwritten.
  Destination(Store& store, const Intent& intent, bool sync, Call& call);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  // Unless the job is complete, this tries briefly to save its progress. It never commits.
  ~Destination();

  Journal& journal() { return *journal_; }
  std::int64_t finished_earlier() const { return finished_earlier_; }
  // Publishes `metadata`, if given, and removes every trace of the job.
  void complete(const Metadata* metadata);

 private:
  void take(const Intent& intent);
  void clear(const Intent& intent);
  void erase_unlisted(const Intent& intent);
  void tidy_up() noexcept;

  Store& store_;
  const JournalName name_;
  const bool sync_;
  Call& call_;
  std::unique_ptr<Claim> claim_;
  std::unique_ptr<Journal> journal_;
  std::int64_t finished_earlier_ = 0;
  bool completing_ = false;
};

// Counts what earlier runs of a job finished, and says so.
void note_resuming(std::int64_t finished, std::int64_t objects, Call& call);

// Whether the unfinished copy here was begun by a release that wrote no checksums.
bool began_without_checksums(Store& store, Call& call);

// The word for the overwrite option, as this caller spells it.
std::string_view overwrite_option(const Call& call);

// A fingerprint as journals spell it.
std::string identity_of(std::string_view text);

// For an N5 array in a folder whose name ends in ".n5": other readers open that as the container.
void mark_n5_root(const Location& array, bool sync, Call& call);

}  // namespace headrace
