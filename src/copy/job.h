#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "copy/runnable_task.h"

namespace headrace::copying {

// Plans, writes and verifies the tasks and side files that one journal covers: those of a whole
// copy, or of one part of it.
//
// The journal numbers the objects in the order of the list: first those of the tasks, and then one
// for each side file. That order depends only on the spec and the part, never on the limits, so a
// run with different memory or threads can resume the job.
class Job {
 public:
  // Lists the source and plans every task, so that a job which cannot run fails before anything is
  // written. The context must outlive this object.
  Job(Context& context, TaskList list);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The memory that a job of these tasks holds for as long as it exists.
  static std::uint64_t memory(const TaskList& list);

  // The job's identity and size, for the journal. The callbacks in it are valid while the job
  // exists.
  const WriteIntent& intent() const { return intent_; }
  Plan plan(std::int64_t finished_earlier) const;
  // Throws if the store could lose another writer's work to this job.
  void require_safe_merges() const;
  // Adds the objects that earlier runs finished to the stats, and logs that the job resumes.
  void note_resuming(std::int64_t finished_earlier) const;

  // Writes every object that `journal`, which may be null, does not list as done. On return all
  // objects are committed, and the source is known not to have changed meanwhile.
  void write(Journal* journal);
  // Compares the destination with the source, as CompareJob::require_equal() does. Pyramid levels
  // made from the destination are not compared. `locator` is as for Sink::FinalSteps::verify.
  void verify(Journal* journal, const std::shared_ptr<const Locator>& locator = {});

  // Returns JournalRecord::source_digest for everything that write() has read with this journal.
  std::uint64_t source_digest(Journal& journal) const;

 private:
  // One task or side file. `items_` has them in the order of the journal.
  struct TaskOrSideFile {
    std::int64_t first_ordinal = 0;  // The journal's number for its first object.
    std::int64_t objects = 0;
    std::uint64_t bytes = 0;
    ObjectListing listing = {};  // Of its source.
    // The objects of the whole source array. Set only if that needs a SourceVersionLog.
    std::int64_t source_objects = 0;
    // Estimates for the Plan.
    std::optional<double> occupied_objects = {};  // Of its own array, if the source is sparse.
    double read_requests = 0;
    double bytes_decoded = 0;
  };

  bool is_task(std::size_t index) const { return index < list_.tasks.size(); }
  const SideFile& file_at(std::size_t index) const;
  int round_of(std::size_t index) const { return is_task(index) ? list_.tasks[index].round : 0; }
  std::shared_ptr<RunnableTask> bind(std::size_t index) const;
  // Runs a short step, such as a listing, for all tasks concurrently.
  void for_each_task(FunctionRef<void(std::size_t)> step) const;
  // Runs a step that moves values for each wanted item, as JobGroup::run_all() schedules them.
  // `tick` runs periodically on this thread.
  void run_items(FunctionRef<bool(std::size_t)> is_wanted, FunctionRef<void(std::size_t)> step,
                 const std::function<void()>& tick = {});

  void number_objects();
  void list_and_plan_tasks();
  std::uint64_t list_source_of(std::size_t index, const RunnableTask& task);
  void plan_task(std::size_t index, RunnableTask& task, bool is_largest);
  void number_source_objects();
  void add_plan_counts(Plan& plan) const;

  // The callbacks of intent().
  std::uint64_t query_source_digest(const IdSet& seen) const;
  std::optional<std::int64_t> count_stored(const IdSet& done) const;

  void write_items(Journal* journal);
  void write_item(std::size_t index, Journal* journal, Committer* committer);

  Context& context_;
  const TaskList list_;
  // A job with a single task keeps it, together with its plans. Otherwise each task is planned
  // again when it runs, since the plans of thousands of tasks would take much memory.
  std::shared_ptr<RunnableTask> only_task_;
  std::vector<TaskOrSideFile> items_;
  WriteIntent intent_;
  std::mutex mutex_;  // Guards plan_ while the tasks are planned.
  Plan plan_;
};

}  // namespace headrace::copying
