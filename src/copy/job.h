#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "copy/bound_task.h"

namespace headrace::copying {

// The tasks and side files that one journal is about: a whole copy, or one part of it.
//
// The journal numbers their objects in the order of the list, tasks first and then one for each
// file. That order depends only on the spec and the part, never on the limits, so a run with
// other memory or threads can resume the job.
class Job {
 public:
  // Lists the source and plans every task, so that whatever must fail does so before anything is
  // written. It borrows the context.
  Job(Context& context, TaskList list);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // What a job of these tasks holds for as long as it exists.
  static std::uint64_t memory(const TaskList& list);

  // Its callbacks refer to the job.
  const WriteIntent& intent() const { return intent_; }
  Plan plan(std::int64_t finished_earlier) const;
  // Throws if the store could lose another writer's work to this job.
  void require_safe_merges() const;
  // Counts the objects that earlier runs finished, and tells the user.
  void note_resuming(std::int64_t finished_earlier) const;

  // Writes what the journal, if there is one, does not list as done. On return every object is
  // committed, and the source is known not to have changed meanwhile.
  void write(Journal* journal);
  // Compares what is read from the source with the destination, as CompareJob::require_equal().
  // `locator` is as for Sink::LastSteps::verify.
  void verify(Journal* journal, const std::shared_ptr<const Locator>& locator = {});

  // JournalRecord::source_digest, for all that write() has read with this journal.
  std::uint64_t source_digest(Journal& journal) const;

 private:
  // What is known of a task or a side file. They are indexed in the order of the journal.
  struct Item {
    std::int64_t first_ordinal = 0;
    std::int64_t objects = 0;
    std::uint64_t bytes = 0;
    ObjectListing listing = {};       // Of its source.
    std::int64_t source_objects = 0;  // In all of the source array, if that needs a SourceLog.
  };

  bool is_task(std::size_t index) const { return index < list_.tasks.size(); }
  const SideFile& file_at(std::size_t index) const;
  int round_of(std::size_t index) const { return is_task(index) ? list_.tasks[index].round : 0; }
  std::shared_ptr<BoundTask> bind(std::size_t index) const;
  // For short steps, such as a listing. They run side by side.
  void for_each_task(FunctionRef<void(std::size_t)> step) const;
  // For steps that move values. `tick` runs now and then on this thread.
  void run_items(FunctionRef<bool(std::size_t)> is_wanted, FunctionRef<void(std::size_t)> step,
                 const std::function<void()>& tick = {});

  void number_objects();
  void list_and_plan_tasks();
  std::uint64_t list_source_of(std::size_t index, const BoundTask& task);
  void plan_task(std::size_t index, BoundTask& task, bool is_largest);
  void number_source_objects();

  // For WriteIntent.
  std::uint64_t ask_source(const IdSet& seen) const;
  std::optional<std::int64_t> count_stored(const IdSet& done) const;

  void write_items(Journal* journal);
  void write_item(std::size_t index, Journal* journal, Committer* committer);

  Context& context_;
  const TaskList list_;
  // A job that is one task keeps that, with its plans. Otherwise each task is planned again when it
  // runs, since the plans of thousands would take much memory.
  std::shared_ptr<BoundTask> only_task_;
  std::vector<Item> items_;
  WriteIntent intent_;
  std::mutex mutex_;  // Guards plan_ while the tasks are planned.
  Plan plan_;
};

}  // namespace headrace::copying
