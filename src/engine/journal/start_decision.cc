#include "engine/journal/start_decision.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "format/node.h"
#include "headrace/detail/externally_written_copy.h"

namespace headrace {
namespace {

// The key of an entry that is neither a temporary file nor one that a desktop leaves in every
// folder.
std::optional<std::string> foreign_entry(Store& store, Call& call) {
  std::optional<std::string> found;
  const auto note = [&](const Entry& entry) {
    const std::string_view key = entry.key;
    const bool harmless = key == JournalName::for_new_array().staging || key == ".DS_Store" ||
                          key.starts_with(kStagedPrefix) ||
                          (key.starts_with('.') && key.ends_with(".partial"));
    if (!harmless) found = key;
    return harmless;
  };
  static_cast<void>(store.list({.recursive = false}, note, call));
  return found;
}

void refuse_if_file(const Store& store) {
  std::string path = store.folder().value_or("");
  while (!path.empty() && !os::status(path)) path = os::parent(path);
  const auto found = path.empty() ? std::nullopt : os::status(path);
  if (found && found->type != os::FileType::folder) {
    fail(ErrorKind::already_exists, "{}: is a file, so it is left alone. Choose another name.",
         path);
  }
}

// For a new array where no job has begun: whether something must be removed first.
bool must_clear(Store& store, const WriteIntent& intent, Call& call) {
  if (intent.owns_folder) return true;
  NodeKind kind = NodeKind::none;
  try {
    kind = find_node(store, call);
  } catch (const Error& error) {
    // Without metadata that can be read, nothing shows that this is an array.
    if (error.kind() != ErrorKind::damaged) throw;
  }
  if (kind != NodeKind::none) {
    if (intent.overwrite) return true;
    fail(ErrorKind::already_exists, "{}: {} already exists here. {}", store.name(),
         kind == NodeKind::array ? "an array" : "a group",
         intent.in_parts ? "Remove it first."
                         : fmt::format("Use {} to replace it.", overwrite_option(call)));
  }
  if (const auto entry = foreign_entry(store, call)) {
    fail(ErrorKind::already_exists,
         "{}: already exists and is not an array or a group (it holds '{}'), so it is left alone. "
         "Choose another name, or remove it yourself.",
         store.name(), *entry);
  }
  return false;
}

// What has become of the progress in a journal of the same job.
enum class SavedProgress { valid, lost, source_changed };

SavedProgress check_progress(const JournalRecord& record, const WriteIntent& intent) {
  // A reboot may have lost objects that were not synced.
  if (record.unsynced_boot &&
      (record.unsynced_boot->empty() || record.unsynced_boot != os::boot_id())) {
    return SavedProgress::lost;
  }
  // `rm -r DST/*` removes all objects but leaves the hidden journal.
  if (record.stored > 0 && intent.count_stored &&
      intent.count_stored(record.done).value_or(record.stored) < record.stored) {
    return SavedProgress::lost;
  }
  if (!intent.query_source_digest) return SavedProgress::valid;
  const SourceVersionLog& log = record.source_log;
  if (!log.reliable || record.finished == 0) return SavedProgress::lost;
  return intent.query_source_digest(log.seen) == log.digest ? SavedProgress::valid
                                                            : SavedProgress::source_changed;
}

// Without `checks_progress`, a journal of the same job and source version is trusted.
StartDecision decide(Store& store, const WriteIntent& intent, bool checks_progress, Call& call) {
  refuse_if_file(store);
  const auto found = read_journal(store, intent.journal_name(), call);
  StartDecision start = {.record = intent.job};
  if (!found) {
    start.record.clearing = intent.creates && must_clear(store, intent, call);
    return start;
  }
  start.previous_owner = found->owner;
  start.record.clearing = intent.creates;
  start.record.folders.insert(found->folders.begin(), found->folders.end());
  if (found->job != intent.job.job || found->target_version != intent.job.target_version) {
    if (intent.overwrite || !(intent.creates || intent.appends)) return start;
    fail(ErrorKind::unfinished,
         "{}: holds a different, unfinished copy from {}. Run that one again to finish it, or {}.",
         store.name(), found->source,
         intent.in_parts ? "remove it"
                         : fmt::format("use {} to discard it", overwrite_option(call)));
  }

  SavedProgress progress = SavedProgress::valid;
  if (!intent.resumable) {
    progress = SavedProgress::lost;
  } else if (found->source_version != intent.job.source_version) {
    progress = SavedProgress::source_changed;
  } else if (checks_progress) {
    progress = check_progress(*found, intent);
  }
  if (progress == SavedProgress::source_changed && !intent.overwrite) {
    refuse_changed_source(store, intent, call);
  }
  if (progress == SavedProgress::valid) {
    start.record = *found;
    start.record.clearing &= intent.creates;
  }
  start.record.version = found->version;
  return start;
}

}  // namespace

JournalName WriteIntent::journal_name() const {
  if (part) return *part;
  if (appends) return JournalName::for_job(kAppendJournal);
  return creates ? JournalName::for_new_array() : JournalName::for_job(job.job);
}

StartDecision decide_start(Store& store, const WriteIntent& intent, Call& call) {
  return decide(store, intent, /*checks_progress=*/true, call);
}

void require_may_start(Store& store, const WriteIntent& intent, Call& call) {
  decide(store, intent, /*checks_progress=*/false, call);
}

void refuse_changed_source(const Store& store, const WriteIntent& intent, const Call& call) {
  fail(ErrorKind::changed, "{}: the source has changed since the unfinished copy to {} began. {}",
       intent.job.source, store.name(),
       intent.part ? "Remove that, and run all parts again."
                   : fmt::format("Use {} to start again.", overwrite_option(call)));
}

std::string_view overwrite_option(const Call& call) {
  return call.options().command_line ? "--overwrite" : "overwrite";
}

}  // namespace headrace
