// Decides how a job starts, given what is at its destination: afresh, where an earlier run stopped,
// after erasing what is there, or not at all. Nothing here changes the destination.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/journal/journal_record.h"

namespace headrace {

// What a job intends to do with its destination.
struct WriteIntent {
  JournalRecord job;      // Its identity and size, with no progress.
  bool creates = true;    // It makes the array or group; otherwise it writes into one.
  bool resumable = true;  // If not, as for values in memory, it starts again.
  bool overwrite = false;
  bool in_parts = false;     // It is run as parts, which cannot overwrite.
  bool appends = false;      // It adds to the end of an existing array or dataset.
  bool owns_folder = false;  // No one else keeps anything in the journal's folder.
  // A folder that overwriting must leave because the source is in it. See
  // preserved_staging_folder().
  std::string preserved_folder = {};
  // How many of these objects of the job are stored, or nothing if the store cannot tell.
  std::function<std::optional<std::int64_t>(const IdSet&)> count_stored = {};
  // Set for a source that cannot be listed. Gives the current SourceVersionLog::digest of these
  // objects.
  std::function<std::uint64_t(const IdSet&)> query_source_digest = {};
  // Visits the arrays that the job creates. Their keys are relative to the store's root.
  std::function<void(FunctionRef<void(const Metadata&)>)> for_each_array = {};
  // Set for one part of a job, to its journal's name. Such a job waits for another run of the same
  // part, where any other job fails.
  std::optional<JournalName> part = {};

  JournalName journal_name() const;
};

// How a job starts.
struct StartDecision {
  // The initial journal: the earlier progress that is still valid, and whether to erase first.
  JournalRecord record;
  // The owner of the journal that is there now, if there is one.
  std::optional<std::string> previous_owner;
};

// Throws unless the job may go ahead, with a message that says what to do. Before it trusts an
// earlier run's progress it lists the destination, and may request every source object that was
// read, so a job should call it only once.
StartDecision decide_start(Store& store, const WriteIntent& intent, Call& call);
// Makes those checks of decide_start() that do not need the listing or those requests.
void require_may_start(Store& store, const WriteIntent& intent, Call& call);

[[noreturn]] void refuse_changed_source(const Store& store, const WriteIntent& intent,
                                        const Call& call);

// The name of the overwrite option in the caller's interface, for messages.
std::string_view overwrite_option(const Call& call);

}  // namespace headrace
