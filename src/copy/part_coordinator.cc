#include "copy/part_coordinator.h"

#include <mutex>
#include <set>

#include "base/strings.h"
#include "copy/job_identity.h"
#include "format/document.h"
#include "runtime/parallel_for.h"
#include "store/retry_on_conflict.h"

namespace headrace::copying {
namespace {

constexpr const char* kMarkersFolder = ".headrace-create-ended";

std::string marker_key(std::int64_t part) { return fmt::format("{}/{}", kMarkersFolder, part); }

}  // namespace

PartCoordinator::PartCoordinator(Context& context, std::int64_t parts)
    : store_(context.store()),
      jobs_(context.jobs()),
      call_(context.call()),
      parts_(parts),
      intent_(intent_of(context)) {
  intent_.job.job = identity_of(fmt::format("{} in {} parts", intent_.job.job, parts));
  intent_.job.source = fmt::format("{} in {} parts", intent_.job.source, parts);
  intent_.resumable = true;
}

JournalName PartCoordinator::journal_of(Part part) {
  return {fmt::format("{}-{}-of-{}", JournalName::for_new_array().staging, part.index, part.count)};
}

JournalName PartCoordinator::final_journal() {
  return {fmt::format("{}-last", JournalName::for_new_array().staging)};
}

bool PartCoordinator::is_running() const {
  const auto found = read_journal(store_, JournalName::for_new_array(), call_);
  return found && found->job == intent_.job.job && !found->clearing &&
         found->target_version == intent_.job.target_version;
}

void PartCoordinator::require_may_join() const {
  try {
    if (is_running() || !decide_start(store_, intent_, call_).record.clearing) return;
  } catch (const Error&) {
    // The obstacle may be the work of another part that has only just begun the job.
    if (is_running()) return;
    throw;
  }
  fail(ErrorKind::unfinished, "{}: is being overwritten. Let that end, or remove it.",
       store_.name());
}

void PartCoordinator::join() const {
  const JournalName name = JournalName::for_new_array();
  retry_on_conflict(store_, name.key(), call_, [&] {
    if (is_running()) return true;
    require_may_join();
    return write_document(store_, name.key(), to_text(intent_.job), Expect::same_as(nullptr),
                          {.staging = name.staging, .durable = jobs_.limits().sync()}, call_);
  });
}

void PartCoordinator::prepare() const {
  if (is_running()) return;
  // The journal lists no objects, so it must stay valid after a reboot even if sync is off.
  ClaimedDestination destination(store_, intent_, /*sync=*/true, call_);
  destination.journal().save(call_);
}

std::optional<JournalRecord> PartCoordinator::read_marker(std::int64_t part) const {
  const Document document = read_unless_removed(store_, marker_key(part), call_);
  if (!document) return std::nullopt;
  JournalRecord marker = parse_journal(document.text, store_.name(marker_key(part)));
  // A marker that a crash left unreadable names no job, and counts as absent.
  return marker.job.empty() ? std::nullopt : std::optional(std::move(marker));
}

void PartCoordinator::write_marker(std::int64_t part, const JournalRecord& marker) const {
  const std::string staging = journal_of({part, parts_}).staging;
  // The write can lose only to another run of this part, which writes the same marker.
  static_cast<void>(write_document(store_, marker_key(part), to_text(marker), Expect::anything(),
                                   {.staging = staging, .durable = jobs_.limits().sync()}, call_));
}

bool PartCoordinator::all_ended() const {
  const std::string prefix = std::string(kMarkersFolder) + '/';
  IdSet listed;
  const auto note = [&](const Entry& entry) {
    const std::int64_t part = parse_integer(entry.key.substr(prefix.size())).value_or(-1);
    if (part >= 0 && part < parts_) listed.insert(part);
    return true;
  };
  if (store_.list({.prefix = prefix}, note, call_) && store_.traits().lists_consistently) {
    return listed.size() == parts_;
  }
  // The listing may be stale either way, so every marker must be read. Those missing from the
  // listing come first, from the last part down, since one request then usually shows that a part
  // is still running.
  for (const bool in_listing : {false, true}) {
    for (std::int64_t part = parts_ - 1; part >= 0; --part) {
      if (listed.contains(part) == in_listing && !read_marker(part)) return false;
    }
  }
  return true;
}

std::optional<JournalRecord> PartCoordinator::sum_of_markers() const {
  std::mutex mutex;  // Guards `sum`.
  std::optional<JournalRecord> sum = JournalRecord{.source_digest = 0};
  parallel_for(static_cast<std::size_t>(parts_), jobs_.sharing().width, call_,
               [&](std::size_t part) {
                 const auto marker = read_marker(static_cast<std::int64_t>(part));
                 const std::scoped_lock lock(mutex);
                 if (!marker || !sum) {
                   sum.reset();
                   return;
                 }
                 sum->stored += marker->stored;
                 if (marker->source_digest && sum->source_digest) {
                   *sum->source_digest += *marker->source_digest;
                 } else {
                   sum->source_digest.reset();
                 }
               });
  return sum;
}

void PartCoordinator::erase_markers() const {
  store_.erase_folder(kMarkersFolder, [](std::string_view /*key*/) { return true; }, call_);
  if (!store_.traits().lists_consistently) {
    for (std::int64_t part = 0; part < parts_; ++part)
      remove_document(store_, marker_key(part), call_);
  }
  const std::string key = kMarkersFolder;
  if (jobs_.limits().sync() && !store_.sync_all()) store_.sync_keys({&key, 1});
}

// A part that is killed just after writing its marker leaves its journal behind, and may never be
// run again to remove it.
void PartCoordinator::erase_part_journals() const {
  const std::string prefix = JournalName::for_new_array().staging + '-';
  std::set<std::string> found;
  const auto note = [&](const Entry& entry) {
    if (entry.key != kMarkersFolder) found.emplace(entry.key.substr(0, entry.key.find('.', 1)));
    return true;
  };
  if (!store_.list({.prefix = prefix, .recursive = false}, note, call_)) {
    found.insert(final_journal().staging);
    for (std::int64_t part = 0; part < parts_; ++part) {
      found.insert(journal_of({part, parts_}).staging);
    }
  }
  const std::vector<std::string> names(found.begin(), found.end());
  parallel_for(names.size(), jobs_.sharing().width, call_, [&](std::size_t index) {
    const JournalName name = {names[index]};
    // A run that still holds the claim cleans up after itself.
    if (const auto claim = store_.claim(name.staging, call_)) {
      store_.erase_folder(name.staging, [](std::string_view /*key*/) { return true; }, call_);
      remove_document(store_, name.key(), call_);
    }
  });
}

void PartCoordinator::clean_up() const {
  const JournalName name = JournalName::for_new_array();
  const std::string key = name.key();
  if (is_running()) remove_document(store_, key, call_);
  if (jobs_.limits().sync()) store_.sync_keys({&key, 1});
  // If another job has begun here, the remaining files may belong to it.
  if (read_journal(store_, name, call_)) return;
  store_.erase_folder(name.staging, [](std::string_view /*key*/) { return true; }, call_);
  erase_part_journals();
  erase_markers();
}

}  // namespace headrace::copying
