#include "ops/destination.h"

#include "base/changes.h"
#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/os.h"
#include "base/strings.h"
#include "engine/survey.h"
#include "format/n5.h"
#include "format/node.h"
#include "format/zarr2.h"
#include "format/zarr3.h"
#include "headrace/detail/unfinished.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Ctrl-C must be answered within a second.
constexpr auto kLastSave = std::chrono::milliseconds(400);
constexpr auto kOwnerCheckInterval = std::chrono::milliseconds(200);

JournalName name_for(const Intent& intent) {
  if (intent.part) return *intent.part;
  return intent.creates ? JournalName::for_new_array() : JournalName::for_job(intent.job.job);
}

// Something that is neither ours nor what a desktop leaves in every folder.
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

void refuse_file(const Store& store) {
  std::string path = store.folder().value_or("");
  while (!path.empty() && !os::status(path)) path = os::parent(path);
  const auto found = path.empty() ? std::nullopt : os::status(path);
  if (found && found->type != os::FileType::folder) {
    fail(ErrorKind::already_exists, "{}: is a file, so it is left alone. Choose another name.",
         path);
  }
}

// For a new array where no job has begun: whether something must be removed first.
bool must_clear(Store& store, const Intent& intent, Call& call) {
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
    const bool array = kind == NodeKind::array;
    fail(ErrorKind::already_exists, "{}: {} already exists here. Use {} to replace it{}.",
         store.name(), array ? "an array" : "a group", overwrite_option(call),
         array && call.options().whole_process ? ", or --at to write into it" : "");
  }
  if (const auto entry = foreign_entry(store, call)) {
    fail(ErrorKind::already_exists,
         "{}: already exists and is not an array or a group (it holds '{}'), so it is left alone. "
         "Choose another name, or remove it yourself.",
         store.name(), *entry);
  }
  return false;
}

// Whether the objects that the journal lists are there. A reboot may have lost unsynced ones, and
// `rm -r DST/*` removes them all but leaves the hidden journal.
bool progress_holds(const JournalRecord& record, const Intent& intent) {
  if (record.unsynced_boot &&
      (record.unsynced_boot->empty() || record.unsynced_boot != os::boot_id())) {
    return false;
  }
  return record.stored == 0 ||
         intent.count_stored(record.done).value_or(record.stored) >= record.stored;
}

}  // namespace

void note_resuming(std::int64_t finished, std::int64_t objects, Call& call) {
  if (finished == 0) return;
  call.counters().objects_skipped += static_cast<std::uint64_t>(finished);
  call.log(LogLevel::info,
           fmt::format("resuming: {} of {} objects are finished", finished, objects));
}

bool began_without_checksums(Store& store, Call& call) {
  return read_journal(store, JournalName::for_new_array(), call)
             .value_or(JournalRecord())
             .version == 1;
}

std::string_view overwrite_option(const Call& call) {
  return call.options().whole_process ? "--overwrite" : "overwrite";
}

std::string identity_of(std::string_view text) { return fmt::format("{:016x}", fingerprint(text)); }

void mark_n5_root(const Location& array, bool sync, Call& call) {
  for (auto above = parent_of(array); above && !lowercase(above->name).ends_with(".n5");
       above = parent_of(above->location)) {
    const std::shared_ptr<Store> store = open_store(above->location);
    if (lowercase(store->name()).ends_with(".n5")) return write_n5_root(*store, sync, call);
  }
}

void refuse_changed_source(const Store& store, const Intent& intent, const Call& call) {
  fail(ErrorKind::changed, "{}: the source has changed since the unfinished copy to {} began. {}",
       intent.job.source, store.name(),
       intent.part ? "Remove that, and run all parts again."
                   : fmt::format("Use {} to start again.", overwrite_option(call)));
}

Start examine(Store& store, const Intent& intent, Call& call) {
  refuse_file(store);
  const auto found = read_journal(store, name_for(intent), call);
  Start start = {.record = intent.job};
  if (!found) {
    start.record.clearing = intent.creates && must_clear(store, intent, call);
    return start;
  }
  start.previous_owner = found->owner;
  const bool same_job =
      found->job == intent.job.job && found->target_version == intent.job.target_version;
  if (same_job) start.record.version = found->version;
  bool same_source = found->source_version == intent.job.source_version;
  bool resumes = same_job && same_source && intent.resumable && progress_holds(*found, intent);
  if (resumes && intent.ask_source) {
    const SourceLog& log = found->source_log;
    resumes = log.reliable && found->finished > 0;
    if (resumes) resumes = same_source = intent.ask_source(log.seen) == log.digest;
  }
  if (resumes) {
    start.record = *found;
    start.record.clearing &= intent.creates;
    return start;
  }
  if (!intent.overwrite && same_job && !same_source) refuse_changed_source(store, intent, call);
  if (!intent.overwrite && !same_job && intent.creates) {
    fail(ErrorKind::unfinished,
         "{}: holds a different, unfinished copy from {}. Run that one again to finish it, or use "
         "{} to discard it.",
         store.name(), found->source, overwrite_option(call));
  }
  start.record.clearing = intent.creates;
  return start;
}

Destination::Destination(Store& store, const Intent& intent, bool sync, Call& call)
    : store_(store),
      name_(name_for(intent)),
      sync_(sync),
      call_(call),
      claim_(store.claim(name_.staging, call)) {
  while (!claim_ && intent.part) {
    call.sleep(kOwnerCheckInterval);
    claim_ = store.claim(name_.staging, call);
  }
  if (!claim_) {
    fail(ErrorKind::unfinished, "{}: another process is running {} copy now. Wait for it to end.",
         store.name(), intent.creates ? "a" : "the same");
  }
  try {
    take(intent);
  } catch (...) {
    tidy_up();
    throw;
  }
}

Destination::~Destination() {
  if (!completing_) tidy_up();
}

void Destination::take(const Intent& intent) {
  Start start = examine(store_, intent, call_);
  if (start.record.unsynced_boot && sync_ && !store_.sync_all()) {
    start.record = intent.job;
    start.record.clearing = intent.creates;
  }
  finished_earlier_ = start.record.finished;
  const bool resumed = start.previous_owner.has_value();
  journal_ = std::make_unique<Journal>(store_, name_, std::move(start.record), start.previous_owner,
                                       sync_);
  journal_->save(call_);
  if (resumed || !store_.remote()) {
    store_.erase_folder(
        name_.staging, [&](std::string_view key) { return key != name_.staging; }, call_);
  }
  if (!journal_->clearing()) return;
  try {
    clear(intent);
  } catch (const Error& error) {
    // Where nothing may be erased, the old array is whole and no rerun can finish this job.
    if (error.kind() != ErrorKind::permission || !store_.remote()) throw;
    call_.carry_on();
    if (!resumed && find_node(store_, call_) != NodeKind::none) journal_->remove([] {}, call_);
    throw;
  }
}

// Left there, an old chunk would show through wherever the new array has only fill.
void Destination::erase_unlisted(const Intent& intent) {
  constexpr std::size_t kBatch = 1000;
  constexpr std::int64_t kMostObjects = 10'000'000;
  std::vector<std::string> keys;
  const auto add = [&](std::string key) {
    keys.push_back(std::move(key));
    if (keys.size() == kBatch) store_.erase_keys(std::exchange(keys, {}), call_);
  };
  const auto add_documents = [&](const std::string& folder) {
    for (const char* name : {kZarr3Node, kZarr2Array, kZarr2Group, kZarr2Attributes, kN5Attributes})
      add(folder + name);
  };
  add_documents("");
  const auto add_array = [&](const Metadata& array) {
    if (!array.keys.folder.empty()) add_documents(array.keys.folder);
    const std::int64_t objects = array.grid.objects_along.product();
    if (objects > kMostObjects) {
      return call_.warn(store_.name() +
                        ": has too many chunks to erase each, so the server's "
                        "listing is trusted");
    }
    for (std::int64_t number = 0; number < objects; ++number) add(array.key(number));
  };
  if (intent.each_array) intent.each_array(add_array);
  store_.erase_keys(keys, call_);
}

void Destination::clear(const Intent& intent) {
  const Changing changing;
  const std::string journal_key = name_.key();
  auto last_check = Clock::now();
  // The metadata goes first, so that no array ever stands with half of its chunks.
  for (const bool metadata_only : {true, false}) {
    const auto doomed = [&](std::string_view key) {
      if (Clock::now() - last_check > kOwnerCheckInterval) {
        journal_->check_owner(call_);
        last_check = Clock::now();
      }
      const std::string_view top = key.substr(0, key.find('/'));
      return key != journal_key && top != name_.staging && top != intent.spared &&
             (!metadata_only || is_node_key(key));
    };
    store_.erase_folder("", doomed, call_);
    if (sync_ && !store_.sync_all()) store_.sync_keys({&journal_key, 1});
  }
  if (!store_.traits().lists_consistently) erase_unlisted(intent);
  journal_->end_clearing();
  // A store that limits its writes hears of it with the first objects.
  if (!store_.remote()) journal_->save(call_);
}

void Destination::complete(const Metadata* metadata) {
  if (metadata != nullptr) {
    journal_->check_owner(call_);
    static_cast<void>(
        write_metadata(store_, *metadata, false,
                       {.staging = name_.staging, .durable = sync_, .uncontended = true}, call_));
  }
  completing_ = true;
  // The work is done, so an interrupt now would only leave litter.
  Call last(std::chrono::minutes(5));
  journal_->remove([&] { claim_.reset(); }, last);
}

void Destination::tidy_up() noexcept {
  try {
    Call last(kLastSave);
    if (journal_ && journal_->saved()) {
      if (journal_->due() || journal_->clearing() || !store_.remote()) journal_->save(last);
    } else if (!store_.remote()) {
      store_.erase_folder(name_.staging, [](std::string_view /*key*/) { return true; }, last);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the job's own error matters more.
  }
}

}  // namespace headrace
