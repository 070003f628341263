#include "ops/dataset/part_copy.h"

#include <atomic>

#include "base/at_once.h"
#include "format/document.h"
#include "format/node.h"
#include "ops/array_state.h"
#include "ops/dataset/publish.h"
#include "store/back_off.h"

namespace headrace {
namespace {

// How long the journal of another process that finishes the job may stay the same.
constexpr auto kPatience = std::chrono::minutes(2);

// How many objects the destination has of all that the parts write, if that can be told.
std::optional<std::int64_t> stored_of_all_parts(const Site& site) {
  const Share all = share_of(site.blueprint, {}, {});
  IdSet any;
  any.append(0, INT64_MAX);
  std::atomic<std::int64_t> count = 0;
  std::atomic<bool> known = true;
  Call& call = site.ration.call();
  for_each_at_once(all.lots.size(), site.ration.width(), call, [&](std::size_t index) {
    const auto found = LotCopy(site, all.lots[index]).count_stored(any, 0);
    count += found.value_or(0);
    if (!found) known = false;
  });
  for_each_at_once(all.files.size(), site.ration.width(), call, [&](std::size_t index) {
    if (site.store.open(site.blueprint.files[all.files[index]].key, {}, call)) ++count;
  });
  return known ? std::optional(count.load()) : std::nullopt;
}

void require_versions(const Blueprint& blueprint, Call& call) {
  const auto* const array = std::get_if<Array>(&blueprint.arrays.front().source);
  if (array == nullptr || !array->state().store->remote()) return;
  Store& store = *array->state().store;
  const auto document = store.open(array_key(array->state().metadata.format), {}, call);
  if (!document || !document->tag().empty()) return;
  fail(ErrorKind::unsupported,
       "{}: the server gives neither ETag nor Last-Modified, so parts could copy different "
       "versions unnoticed. If it does not change, set the storage option immutable=true.",
       blueprint.source);
}

}  // namespace

PartCopy::PartCopy(const Site& site, Share share, Part part)
    : site_(site),
      part_(part),
      call_(site.ration.call()),
      lots_(share.lots),
      own_(site, std::move(share)),
      intent_(own_.intent()) {
  intent_.job.job = identity_of(fmt::format("{} {}/{}", intent_.job.job, part.index, part.count));
  intent_.part =
      site.options.at ? JournalName::for_job(intent_.job.job) : Meeting::journal_of(part);
  intent_.creates = false;
  if (site.options.at) return;
  meeting_.emplace(site.store, dataset_intent(site.blueprint, site.store, site.options), part.count,
                   site.ration.sync(), call_);
  if (intent_.ask_source && part.count > 1) require_versions(site.blueprint, call_);
  last_.emplace(site, Share{later_levels(site.blueprint)});
  meets_result([&] { meeting_->check(); });
}

// Whether `step` failed because the destination looks like this job's result.
bool PartCopy::meets_result(FunctionRef<void()> step) {
  try {
    step();
    return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::already_exists || !is_published(site_, lots_)) throw;
    in_the_way_ = std::current_exception();
    return true;
  }
}

bool PartCopy::has_ended() const {
  const auto mark = meeting_ ? meeting_->ended(part_.index) : std::nullopt;
  if (mark && mark->source_version != intent_.job.source_version) {
    refuse_changed_source(site_.store, intent_, call_);
  }
  return mark && intent_.resumable;
}

std::int64_t PartCopy::finished_earlier() const {
  return in_the_way_ || has_ended() ? intent_.job.objects
                                    : examine(site_.store, intent_, call_).record.finished;
}

void PartCopy::run(FunctionRef<void()> on_begin) {
  site_.ration.admit();
  if (in_the_way_) return confirm();
  own_.require_safe();
  on_begin();
  if (!meeting_) return write_own();
  // Asked before joining, since the job may end at any moment, and its marks then go.
  const bool ended = has_ended();
  if (meets_result([&] { meeting_->join(); })) return confirm();
  if (ended) {
    note_resuming(intent_.job.objects, intent_.job.objects, call_);
  } else {
    write_own();
  }
  if (meeting_->all_ended()) return finish_job();
  if (!meeting_->under_way()) return meeting_->dissolve(site_.ration.width());
  call_.log(LogLevel::info, "this part has ended; the last one will publish the result");
}

// A part that is run again after the whole job has ended is harmless, but only values can show
// that the destination is this job's result, and not an older one of the same layout.
void PartCopy::confirm() {
  try {
    own_.compare(nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    std::rethrow_exception(in_the_way_);
  }
  call_.counters().objects_skipped += intent_.job.objects;
  if (meeting_) meeting_->dissolve(site_.ration.width());
}

void PartCopy::write_own() {
  const auto take = [&] { return Destination(site_.store, intent_, site_.ration.sync(), call_); };
  Destination destination = [&] {
    try {
      return take();
    } catch (const Error& error) {
      // The journal that a killed run was saving may have reached the bucket only now.
      if (error.kind() != ErrorKind::changed) throw;
      return take();
    }
  }();
  note_resuming(destination.finished_earlier(), intent_.job.objects, call_);
  own_.write(destination.journal());
  if (meeting_) {
    JournalRecord mark = intent_.job;
    mark.finished = mark.objects;
    mark.stored = destination.journal().stored();
    mark.source_digest = own_.digest(destination.journal());
    meeting_->mark_ended(part_.index, mark);
  }
  destination.complete(nullptr);
}

// `rm -r DST/*` removes the objects of parts that have ended, and leaves their hidden marks. And
// the source may have changed between two parts.
void PartCopy::require_sound_parts() const {
  HEADRACE_ASSERT(meeting_);
  const auto sum = meeting_->sum_of_marks(site_.ration.width());
  const bool all_stored = sum && stored_of_all_parts(site_).value_or(sum->stored) >= sum->stored;
  if (all_stored && (!sum->source_digest || sum->source_digest == Consignment::digest_now(site_)))
    return;
  if (!meeting_->under_way()) return;
  if (all_stored) refuse_changed_source(site_.store, intent_, call_);
  meeting_->erase_marks();
  fail(ErrorKind::unfinished,
       "{}: some of what the parts wrote has been removed since. Run all parts again.",
       site_.store.name());
}

// A part from which this one has taken over may not know yet, and replace what this one reads.
void PartCopy::write_last(Journal& journal) {
  HEADRACE_ASSERT(last_);
  retry_on_conflict(site_.store, {}, call_, [&] {
    try {
      last_->write(journal);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed || !site_.store.remote()) throw;
    }
    call_.carry_on();
    journal.check_owner(call_);
    return false;
  });
}

void PartCopy::finish_job_once() {
  HEADRACE_ASSERT(meeting_ && last_);
  Intent intent = last_->intent();
  intent.part = Meeting::last_journal();
  intent.creates = false;
  Destination destination(site_.store, intent, site_.ration.sync(), call_);
  if (meeting_->under_way()) {
    if (intent.job.objects > 0) write_last(destination.journal());
    publish(site_, destination.journal());
    meeting_->dissolve(site_.ration.width());
  }
  destination.complete(nullptr);
}

// Parts that end together may all come here. Without locks, the latest takes the work over, and
// this one watches.
void PartCopy::finish_job() {
  require_sound_parts();
  try {
    return finish_job_once();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
  }
  call_.carry_on();
  std::string seen;
  for (auto changed = Clock::now(); Clock::now() - changed < kPatience;) {
    if (!read_journal(site_.store, JournalName::for_new_array(), call_)) return;
    const std::string now = read_document(site_.store, Meeting::last_journal().key(), call_).text;
    if (std::exchange(seen, now) != now) changed = Clock::now();
    call_.sleep(std::chrono::milliseconds(250));
  }
  fail(ErrorKind::unfinished,
       "{}: all parts have ended, but the one that took over the rest shows no progress. If it has "
       "stopped, run any part again.",
       site_.store.name());
}

}  // namespace headrace
