// The contents of a journal, and their stored form. docs/internals.md describes the format.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "engine/journal/source_version_log.h"
#include "headrace/view.h"
#include "store/store.h"

namespace headrace {

// JournalRecord::job of every job that replaces the levels of images in place.
inline constexpr const char* kPyramidJob = "pyramid";

// In place of JournalRecord::job, this names the journal of every append, so that they take turns.
inline constexpr const char* kAppendJournal = "append";

// A journal and its staging folder are named after their job.
struct JournalName {
  static JournalName for_new_array() { return {".headrace-create"}; }
  // For a copy into an existing array; `job` is JournalRecord::job.
  static JournalName for_job(const std::string& job) { return {".headrace-" + job}; }

  std::string key() const { return staging + ".json"; }

  std::string staging;
};

// A job's identity and its progress.
struct JournalRecord {
  // A copy that began under version 1 makes its arrays without checksums.
  static constexpr int kVersion = 2;

  // Fingerprints: of what was asked for, of the source as it was, and of the target's layout.
  std::string job;
  std::string source_version;
  std::string target_version;

  std::string source;       // The source's name, for messages.
  std::optional<Shape> at;  // The offset, for a copy into an existing array.

  bool clearing = false;  // What was there before is still being removed.
  std::int64_t objects = 0;
  std::int64_t finished = 0;
  std::int64_t stored = 0;  // The finished objects that were not all fill.
  // The finished objects, numbered in C order within the job. It may include objects that needed no
  // work.
  IdSet done;
  // Set if `done` was not synced, and so holds only until this boot of the machine ends.
  std::optional<std::string> unsynced_boot;
  std::string owner;  // The run that wrote it.
  SourceVersionLog source_log;
  // Only in the final journal of a part: the sum of digest_of() for all that the part read.
  std::optional<std::uint64_t> source_digest;
  int version = kVersion;
  // For a job that replaces only some folders of its destination: those that it, or a run before it
  // that did not finish, erases or writes.
  std::set<std::string> folders = {};
};

// A fingerprint of the text, in the hexadecimal form that journals use.
std::string identity_of(std::string_view text);

// Such as "3 of 6 objects". The journal that the parts of a copy share counts no objects.
std::string describe_progress(std::uint64_t finished, std::uint64_t objects);

std::string to_text(const JournalRecord& record);
// A journal that a crash left unreadable gives a record that matches no job. One from a later
// version throws ErrorKind::unsupported.
JournalRecord parse_journal(std::string_view text, const std::string& name);

std::optional<JournalRecord> read_journal(Store& store, const JournalName& name, Call& call);

// A journal that was found in a store.
struct FoundJournal {
  std::string key;
  JournalRecord record;
};
// All journals in the store's root. If that cannot be listed, only a new array's can be found.
std::vector<FoundJournal> find_journals(Store& store, Call& call);

}  // namespace headrace
