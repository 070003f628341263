#include "copy/multiprocess_part.h"

#include <atomic>

#include "copy/job.h"
#include "copy/job_identity.h"
#include "copy/part_coordinator.h"
#include "copy/publish_metadata.h"
#include "format/node.h"
#include "node/array_state.h"
#include "runtime/parallel_for.h"
#include "store/retry_on_conflict.h"

namespace headrace::copying {
namespace {

// The square of this still fits 64 bits, which sharing out the tasks relies on.
constexpr std::int64_t kMaxParts = 1'000'000'000;
// How long the journal of another process that is finishing the copy may stay unchanged before that
// process counts as dead. A live one saves it about every second, except while it publishes.
constexpr auto kFinisherTimeout = std::chrono::minutes(2);
// How often that journal is polled. Each poll costs two requests.
constexpr auto kFinisherPollInterval = std::chrono::milliseconds(250);

void check_part(Part part, const Context& context) {
  if (part.count < 1 || part.count > kMaxParts) {
    fail(ErrorKind::invalid_argument, "a job has from 1 to {} parts, not {}", kMaxParts,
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

// Returns the part's tasks, and reserves the memory for them.
TaskList reserve_part_tasks(Context& context, Part part) {
  check_part(part, context);
  TaskList list = source_tasks(context.spec(), part);
  context.reserve(list);
  return list;
}

// Counts the objects of all parts that exist in the destination. Empty if the store cannot tell.
std::optional<std::int64_t> stored_by_all_parts(Context& context) {
  const TaskList all = source_tasks(context.spec(), Part());
  const std::size_t width = context.jobs().sharing().width;
  Call& call = context.call();
  IdSet any;
  any.append(0, INT64_MAX);
  std::atomic<std::int64_t> count = 0;
  std::atomic<bool> known = true;
  parallel_for(all.tasks.size(), width, call, [&](std::size_t index) {
    const auto found = RunnableTask(context, all.tasks[index]).count_stored(any, 0);
    count += found.value_or(0);
    if (!found) known = false;
  });
  parallel_for(all.files.size(), width, call, [&](std::size_t index) {
    if (context.store().open(context.spec().files[all.files[index]].key, {}, call)) ++count;
  });
  return known ? std::optional(count.load()) : std::nullopt;
}

// If a source cannot be listed, the parts can compare what they have read only by the versions of
// its objects. This throws if the server gives no versions.
void require_object_versions(const CopySpec& spec, Call& call) {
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

// Runs one part once. The constructor checks and plans everything, and writes nothing.
class PartRunner {
 public:
  PartRunner(Context& context, Part part, TaskList list);

  Plan plan() const;
  void run();

 private:
  bool finds_result(FunctionRef<void()> step);
  void confirm_result();
  bool has_ended() const;
  void write_own_tasks();
  void require_valid_parts() const;
  void finish_copy();
  void write_final_tasks_and_publish();
  void wait_for_other_finisher();

  Context& context_;
  Store& store_;
  Call& call_;
  const Part part_;
  const std::vector<Task> tasks_;
  Job own_job_;
  WriteIntent intent_;  // The intent of own_job_, with the part's own job and journal names.
  // Parts of a copy into an existing array need neither of these.
  std::optional<PartCoordinator> coordinator_;
  std::optional<Job> final_job_;  // The pyramid levels to write when all parts have ended.
  // Set if the destination already has the metadata of this copy's result. It is the "already
  // exists" error, which is thrown only if the values turn out to differ.
  std::exception_ptr result_exists_;
};

PartRunner::PartRunner(Context& context, Part part, TaskList list)
    : context_(context),
      store_(context.store()),
      call_(context.call()),
      part_(part),
      tasks_(list.tasks),
      own_job_(context, std::move(list)),
      intent_(own_job_.intent()) {
  intent_.job.job = identity_of(fmt::format("{} {}/{}", intent_.job.job, part.index, part.count));
  intent_.creates = false;
  if (context.options().at) {
    intent_.part = JournalName::for_job(intent_.job.job);
    return;
  }
  intent_.part = PartCoordinator::journal_of(part);
  const PartCoordinator& coordinator = coordinator_.emplace(context, part.count);
  if (intent_.query_source_digest && part.count > 1) require_object_versions(context.spec(), call_);
  final_job_.emplace(context, TaskList{pyramid_tasks(context.spec())});
  finds_result([&] { coordinator.require_may_join(); });
}

Plan PartRunner::plan() const {
  if (result_exists_ || has_ended()) return own_job_.plan(intent_.job.objects);
  return own_job_.plan(decide_start(store_, intent_, call_).record.finished);
}

void PartRunner::run() {
  context_.jobs().admit();
  if (result_exists_) return confirm_result();
  own_job_.require_safe_merges();
  context_.mark_n5_container();
  if (!coordinator_) return write_own_tasks();
  const PartCoordinator& coordinator = *coordinator_;

  // This is read before joining, since the copy may be published at any moment, which removes the
  // markers.
  const bool ended = has_ended();
  if (finds_result([&] { coordinator.join(); })) return confirm_result();
  if (ended) {
    own_job_.note_resuming(intent_.job.objects);
  } else {
    write_own_tasks();
  }
  if (coordinator.all_ended()) return finish_copy();
  if (!coordinator.is_running()) return coordinator.clean_up();
  call_.log(LogLevel::info, "this part has ended; the last one will publish the result");
}

// Runs `step`. Returns true if it failed because the destination has the metadata of this copy's
// result. Any other error is thrown.
bool PartRunner::finds_result(FunctionRef<void()> step) {
  try {
    step();
    return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::already_exists || !is_published(context_, tasks_)) throw;
    result_exists_ = std::current_exception();
    return true;
  }
}

// Running a part again after the whole copy has ended is harmless. But only the values can show
// that the destination is this copy's result, and not an older one with the same layout.
void PartRunner::confirm_result() {
  try {
    own_job_.verify(nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    std::rethrow_exception(result_exists_);
  }
  call_.counters().objects_skipped += intent_.job.objects;
  if (coordinator_) coordinator_->clean_up();
}

// Whether an earlier run of this part has done all its work.
bool PartRunner::has_ended() const {
  const auto marker = coordinator_ ? coordinator_->read_marker(part_.index) : std::nullopt;
  if (marker && marker->source_version != intent_.job.source_version) {
    refuse_changed_source(store_, intent_, call_);
  }
  return marker && intent_.resumable;
}

void PartRunner::write_own_tasks() {
  const auto claim = [&] {
    return ClaimedDestination(store_, intent_, context_.jobs().limits().sync(), call_);
  };
  ClaimedDestination destination = [&] {
    try {
      return claim();
    } catch (const Error& error) {
      // The journal that a killed run was saving may have reached the bucket only now.
      if (error.kind() != ErrorKind::changed) throw;
      return claim();
    }
  }();
  Journal& journal = destination.journal();
  own_job_.note_resuming(destination.finished_earlier());
  own_job_.write(&journal);
  if (context_.options().verify) own_job_.verify(&journal);
  if (coordinator_) {
    JournalRecord marker = intent_.job;
    marker.finished = marker.objects;
    marker.stored = journal.stored();
    marker.source_digest = own_job_.source_digest(journal);
    coordinator_->write_marker(part_.index, marker);
  }
  destination.complete(nullptr);
}

// Checks before publishing that the parts' work is still valid. `rm -r DST/*` removes the objects
// of parts that have ended but leaves their hidden markers, and the source may have changed between
// two parts.
void PartRunner::require_valid_parts() const {
  HEADRACE_ASSERT(coordinator_);
  const auto sum = coordinator_->sum_of_markers();
  const bool all_stored = sum && stored_by_all_parts(context_).value_or(sum->stored) >= sum->stored;
  if (all_stored &&
      (!sum->source_digest || sum->source_digest == current_source_digest(context_))) {
    return;
  }
  // If the copy is not running, another part has published meanwhile and removed the markers.
  if (!coordinator_->is_running()) return;
  if (all_stored) refuse_changed_source(store_, intent_, call_);
  coordinator_->erase_markers();
  fail(ErrorKind::unfinished,
       "{}: some of what the parts wrote has been removed since. Run all parts again.",
       store_.name());
}

// Several parts that end together may all get here. On a disk they take turns. In a bucket, which
// has no locks, the latest takes the work over and the others wait for it.
void PartRunner::finish_copy() {
  require_valid_parts();
  try {
    return write_final_tasks_and_publish();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
  }
  call_.clear_stop();
  wait_for_other_finisher();
}

void PartRunner::write_final_tasks_and_publish() {
  HEADRACE_ASSERT(coordinator_ && final_job_);
  Job& final_job = *final_job_;
  WriteIntent intent = final_job.intent();
  intent.part = PartCoordinator::final_journal();
  intent.creates = false;
  ClaimedDestination destination(store_, intent, context_.jobs().limits().sync(), call_);
  Journal& journal = destination.journal();
  // The part that this one took over from may not have noticed yet, and may replace objects that
  // this one is reading. The write is then repeated.
  const auto write_final_tasks = [&] {
    try {
      final_job.write(&journal);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::changed || !store_.remote()) throw;
    }
    call_.clear_stop();
    journal.check_owner(call_);
    return false;
  };
  if (coordinator_->is_running()) {
    if (intent.job.objects > 0) retry_on_conflict(store_, {}, call_, write_final_tasks);
    publish(context_, journal);
    coordinator_->clean_up();
  }
  destination.complete(nullptr);
}

void PartRunner::wait_for_other_finisher() {
  std::string last_seen;
  for (auto changed_at = Clock::now(); Clock::now() - changed_at < kFinisherTimeout;) {
    if (!read_journal(store_, JournalName::for_new_array(), call_)) return;
    std::string text = read_document(store_, PartCoordinator::final_journal().key(), call_).text;
    if (text != last_seen) changed_at = Clock::now();
    last_seen = std::move(text);
    call_.sleep(kFinisherPollInterval);
  }
  fail(ErrorKind::unfinished,
       "{}: all parts have ended, but the one that took over the rest shows no progress. If it has "
       "stopped, run any part again.",
       store_.name());
}

}  // namespace

Stats run_part(Context& context, Part part) {
  PartRunner(context, part, reserve_part_tasks(context, part)).run();
  return context.jobs().monitor().stats();
}

Plan plan_part(Context& context, Part part) {
  return PartRunner(context, part, reserve_part_tasks(context, part)).plan();
}

}  // namespace headrace::copying
