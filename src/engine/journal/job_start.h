// Decides how a job starts, given what is at its destination: afresh, where an earlier run stopped,
// after erasing what is there, or not at all. Nothing here changes the destination.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/journal/journal_record.h"

namespace headrace {

// What a job wants of the place that it writes to.
struct WriteIntent {
  JournalRecord job;      // Its identity and size, with no progress.
  bool creates = true;    // It makes the array or group; otherwise it writes into one.
  bool resumable = true;  // If not, as for values in memory, it starts again.
  bool overwrite = false;
  bool owns_folder = false;  // No one else keeps anything in the journal's folder.
  std::string spared = {};  // As spared_folder(): overwriting leaves it, since the source is there.
  // How many of these objects of the job are stored, if that can be told.
  std::function<std::optional<std::int64_t>(const IdSet&)> count_stored = {};
  // Set for a source that cannot be listed: what SourceLog::digest is now for these objects.
  std::function<std::uint64_t(const IdSet&)> ask_source = {};
  // Visits the arrays that it makes, with keys that count from the store's root.
  std::function<void(FunctionRef<void(const Metadata&)>)> each_array = {};
  // For one part of a job: its journal's name. It waits for another run of the same part.
  std::optional<JournalName> part = {};

  JournalName journal_name() const;
};

struct StartDecision {
  // What the journal says as the job starts: the progress that counts, and whether to erase first.
  JournalRecord record;
  // The owner of the journal that is there now, if there is one.
  std::optional<std::string> previous_owner;
};

// Throws, with the way out, unless the job may go ahead. Before it trusts an earlier run's progress
// it lists the destination, and may ask the source for every object that was read, so a job should
// call it only once.
StartDecision examine(Store& store, const WriteIntent& intent, Call& call);
// The refusals of examine() that do not need those requests.
void require_may_start(Store& store, const WriteIntent& intent, Call& call);

[[noreturn]] void refuse_changed_source(const Store& store, const WriteIntent& intent,
                                        const Call& call);

// The word for the overwrite option, as this caller spells it.
std::string_view overwrite_option(const Call& call);

}  // namespace headrace
