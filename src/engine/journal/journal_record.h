// What a copy keeps in its destination until it ends. docs/internals.md describes the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "engine/journal/source_log.h"
#include "headrace/view.h"
#include "store/store.h"

namespace headrace {

// A journal and its staging folder are named after their job.
struct JournalName {
  static JournalName for_new_array() { return {".headrace-create"}; }
  // For a copy into an existing array; `job` is JournalRecord::job.
  static JournalName for_job(const std::string& job) { return {".headrace-" + job}; }

  std::string key() const { return staging + ".json"; }

  std::string staging;
};

struct JournalRecord {
  // A copy that began under version 1 makes its arrays without checksums.
  static constexpr int kVersion = 2;

  // Fingerprints: of what was asked for, of the source as it was, and of the target's layout.
  std::string job;
  std::string source_version;
  std::string target_version;

  std::string source;  // For people.
  std::optional<Shape> at;

  bool clearing = false;  // What was there before is still being removed.
  std::int64_t objects = 0;
  std::int64_t finished = 0;
  std::int64_t stored = 0;  // Of those, the ones that were not all fill.
  // In C order among the job's objects. It may take in objects that needed no work.
  IdSet done;
  // Set if `done` was not synced, and so holds only until this boot of the machine ends.
  std::optional<std::string> unsynced_boot;
  std::string owner;  // The run that wrote it.
  SourceLog source_log;
  // In the mark of a part that has ended: the sum of digest_of() for all that it read.
  std::optional<std::uint64_t> source_digest;
  int version = kVersion;
};

// A fingerprint of the text, as journals spell it.
std::string identity_of(std::string_view text);

// Such as "3 of 6 objects". The journal that the parts of a copy share counts no objects.
std::string describe_progress(std::uint64_t finished, std::uint64_t objects);

std::string to_text(const JournalRecord& record);
// A journal that a crash left unreadable gives a record that matches no job. One from a later
// version throws ErrorKind::unsupported.
JournalRecord parse_journal(std::string_view text, const std::string& name);

std::optional<JournalRecord> read_journal(Store& store, const JournalName& name, Call& call);

struct FoundJournal {
  std::string key;
  JournalRecord record;
};
// All in the store's root. Where it cannot be listed, only that of a new array.
std::vector<FoundJournal> find_journals(Store& store, Call& call);

}  // namespace headrace
