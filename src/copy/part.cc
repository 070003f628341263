#include "copy/part.h"

#include <atomic>

#include "copy/job.h"
#include "copy/job_identity.h"
#include "copy/part_coordinator.h"
#include "copy/publish.h"
#include "format/node.h"
#include "node/array_state.h"
#include "runtime/parallel_for.h"
#include "store/retry_on_conflict.h"

namespace headrace::copying {
namespace {

// The square of this still fits 64 bits, which sharing out the tasks relies on.
constexpr std::int64_t kMostParts = 1'000'000'000;
// How long the journal of another process that finishes the job may stay the same. A live one saves
// it every second or so, but not while it publishes.
constexpr auto kLongestSilence = std::chrono::minutes(2);
// Each look at that process costs two requests.
constexpr auto kWatchInterval = std::chrono::milliseconds(250);

void check_part(Part part, const Context& context) {
  if (part.count < 1 || part.count > kMostParts) {
    fail(ErrorKind::invalid_argument, "a job has from 1 to {} parts, not {}", kMostParts,
         part.count);
  }
  if (part.index < 0 || part.index >= part.count) {
    fail(ErrorKind::invalid_argument, "the parts of {0} are 0 to {1}, so there is no {2}/{0}",
         part.count, part.count - 1, part.index);
  }
  if (context.options().overwrite) {
    fail(ErrorKind::invalid_argument,
         "a part cannot use {}, since it would remove the other parts' work. Remove the "
         "destination first.",
         overwrite_option(context.call()));
  }
}

// The part's tasks, with the budget divided for them.
TaskList reserve_part_tasks(Context& context, Part part) {
  check_part(part, context);
  TaskList list = source_tasks(context.spec(), part, context.options().at);
  context.reserve(list);
  return list;
}

// How many objects the destination has of all that the parts write, if that can be told.
std::optional<std::int64_t> stored_by_all_parts(Context& context) {
  const TaskList all = source_tasks(context.spec(), Part(), std::nullopt);
  const std::size_t width = context.jobs().sharing().width;
  Call& call = context.call();
  IdSet any;
  any.append(0, INT64_MAX);
  std::atomic<std::int64_t> count = 0;
  std::atomic<bool> known = true;
  parallel_for(all.tasks.size(), width, call, [&](std::size_t index) {
    const auto found = BoundTask(context, all.tasks[index]).count_stored(any, 0);
    count += found.value_or(0);
    if (!found) known = false;
  });
  parallel_for(all.files.size(), width, call, [&](std::size_t index) {
    if (context.store().open(context.spec().files[all.files[index]].key, {}, call)) ++count;
  });
  return known ? std::optional(count.load()) : std::nullopt;
}

// For a source that cannot be listed: parts can compare what they read only by its versions.
void require_versions(const CopySpec& spec, Call& call) {
  const auto* const array = std::get_if<Array>(&spec.arrays.front().source);
  if (array == nullptr || !array->state().store->remote()) return;
  Store& store = *array->state().store;
  const auto document = store.open(array_key(array->state().metadata.format), {}, call);
  if (!document || !document->tag().empty()) return;
  fail(ErrorKind::unsupported,
       "{}: the server gives neither ETag nor Last-Modified, so parts could copy different "
       "versions unnoticed. If it does not change, set the storage option immutable=true.",
       spec.source);
}

// One run of one part. Making it checks and plans everything, and writes nothing.
class PartRun {
 public:
  PartRun(Context& context, Part part, TaskList list);

  Plan plan() const;
  void run();

 private:
  bool finds_result(FunctionRef<void()> step);
  void confirm_result();
  bool has_ended() const;
  void write_own_tasks();
  void require_valid_parts() const;
  void finish_copy();
  void write_last_tasks_and_publish();
  void wait_for_other_finisher();

  Context& context_;
  Store& store_;
  Call& call_;
  const Part part_;
  const std::vector<Task> tasks_;
  Job own_;
  WriteIntent intent_;  // That of own_, under the part's own names.
  // Parts of a copy into an existing array need neither of these.
  std::optional<PartCoordinator> coordinator_;
  std::optional<Job> last_;  // What is left when all parts have ended.
  // The refusal to write there, if the destination has the metadata of this copy's result.
  std::exception_ptr result_exists_;
};

PartRun::PartRun(Context& context, Part part, TaskList list)
    : context_(context),
      store_(context.store()),
      call_(context.call()),
      part_(part),
      tasks_(list.tasks),
      own_(context, std::move(list)),
      intent_(own_.intent()) {
  intent_.job.job = identity_of(fmt::format("{} {}/{}", intent_.job.job, part.index, part.count));
  intent_.creates = false;
  if (context.options().at) {
    intent_.part = JournalName::for_job(intent_.job.job);
    return;
  }
  intent_.part = PartCoordinator::journal_of(part);
  const PartCoordinator& coordinator = coordinator_.emplace(context, part.count);
  if (intent_.ask_source && part.count > 1) require_versions(context.spec(), call_);
  last_.emplace(context, TaskList{pyramid_tasks(context.spec())});
  finds_result([&] { coordinator.require_may_join(); });
}

Plan PartRun::plan() const {
  if (result_exists_ || has_ended()) return own_.plan(intent_.job.objects);
  return own_.plan(examine(store_, intent_, call_).record.finished);
}

void PartRun::run() {
  context_.jobs().admit();
  if (result_exists_) return confirm_result();
  own_.require_safe_merges();
  context_.mark_n5_container();
  if (!coordinator_) return write_own_tasks();
  const PartCoordinator& coordinator = *coordinator_;

  // Asked before joining, since the job may end at any moment, and its marks then go.
  const bool ended = has_ended();
  if (finds_result([&] { coordinator.join(); })) return confirm_result();
  if (ended) {
    own_.note_resuming(intent_.job.objects);
  } else {
    write_own_tasks();
  }
  if (coordinator.all_ended()) return finish_copy();
  if (!coordinator.is_running()) return coordinator.clean_up();
  call_.log(LogLevel::info, "this part has ended; the last one will publish the result");
}

// Runs `step`. True if that failed because the destination looks like this copy's result.
bool PartRun::finds_result(FunctionRef<void()> step) {
  try {
    step();
    return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::already_exists || !is_published(context_, tasks_)) throw;
    result_exists_ = std::current_exception();
    return true;
  }
}

// A part that is run again after the whole copy has ended is harmless, but only values can show
// that the destination is this copy's result, and not an older one of the same layout.
void PartRun::confirm_result() {
  try {
    own_.verify(nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    std::rethrow_exception(result_exists_);
  }
  call_.counters().objects_skipped += intent_.job.objects;
  if (coordinator_) coordinator_->clean_up();
}

// Whether an earlier run of this part has done all its work.
bool PartRun::has_ended() const {
  const auto mark = coordinator_ ? coordinator_->read_mark(part_.index) : std::nullopt;
  if (mark && mark->source_version != intent_.job.source_version) {
    refuse_changed_source(store_, intent_, call_);
  }
  return mark && intent_.resumable;
}

void PartRun::write_own_tasks() {
  const auto claim = [&] {
    return Destination(store_, intent_, context_.jobs().limits().sync(), call_);
  };
  Destination destination = [&] {
    try {
      return claim();
    } catch (const Error& error) {
      // The journal that a killed run was saving may have reached the bucket only now.
      if (error.kind() != ErrorKind::changed) throw;
      return claim();
    }
  }();
  Journal& journal = destination.journal();
  own_.note_resuming(destination.finished_earlier());
  own_.write(&journal);
  if (context_.options().verify) own_.verify(&journal);
  if (coordinator_) {
    JournalRecord mark = intent_.job;
    mark.finished = mark.objects;
    mark.stored = journal.stored();
    mark.source_digest = own_.source_digest(journal);
    coordinator_->write_mark(part_.index, mark);
  }
  destination.complete(nullptr);
}

// `rm -r DST/*` removes the objects of parts that have ended, and leaves their hidden marks. And
// the source may have changed between two parts.
void PartRun::require_valid_parts() const {
  HEADRACE_ASSERT(coordinator_);
  const auto sum = coordinator_->sum_of_marks();
  const bool all_stored = sum && stored_by_all_parts(context_).value_or(sum->stored) >= sum->stored;
  if (all_stored &&
      (!sum->source_digest || sum->source_digest == current_source_digest(context_))) {
    return;
  }
  // Another part has published meanwhile, and removed the marks.
  if (!coordinator_->is_running()) return;
  if (all_stored) refuse_changed_source(store_, intent_, call_);
  coordinator_->erase_marks();
  fail(ErrorKind::unfinished,
       "{}: some of what the parts wrote has been removed since. Run all parts again.",
       store_.name());
}

// Parts that end together may all come here. On a disk they take turns. In a bucket, which has no
// locks, the latest takes the work over, and the others wait for it.
void PartRun::finish_copy() {
  require_valid_parts();
  try {
    return write_last_tasks_and_publish();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
  }
  call_.carry_on();
  wait_for_other_finisher();
}

void PartRun::write_last_tasks_and_publish() {
  HEADRACE_ASSERT(coordinator_ && last_);
  Job& last = *last_;
  WriteIntent intent = last.intent();
  intent.part = PartCoordinator::last_journal();
  intent.creates = false;
  Destination destination(store_, intent, context_.jobs().limits().sync(), call_);
  Journal& journal = destination.journal();
  // A part from which this one has taken over may not know yet, and replace what this one reads.
  const auto write_last_tasks = [&] {
    try {
      last.write(&journal);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed || !store_.remote()) throw;
    }
    call_.carry_on();
    journal.check_owner(call_);
    return false;
  };
  if (coordinator_->is_running()) {
    if (intent.job.objects > 0) retry_on_conflict(store_, {}, call_, write_last_tasks);
    publish(context_, journal);
    coordinator_->clean_up();
  }
  destination.complete(nullptr);
}

void PartRun::wait_for_other_finisher() {
  std::string last_seen;
  for (auto changed_at = Clock::now(); Clock::now() - changed_at < kLongestSilence;) {
    if (!read_journal(store_, JournalName::for_new_array(), call_)) return;
    std::string text = read_document(store_, PartCoordinator::last_journal().key(), call_).text;
    if (text != last_seen) changed_at = Clock::now();
    last_seen = std::move(text);
    call_.sleep(kWatchInterval);
  }
  fail(ErrorKind::unfinished,
       "{}: all parts have ended, but the one that took over the rest shows no progress. If it has "
       "stopped, run any part again.",
       store_.name());
}

}  // namespace

Stats run_part(Context& context, Part part) {
  PartRun(context, part, reserve_part_tasks(context, part)).run();
  return context.jobs().monitor().stats();
}

Plan plan_part(Context& context, Part part) {
  return PartRun(context, part, reserve_part_tasks(context, part)).plan();
}

}  // namespace headrace::copying
