#pragma once

#include <memory>

#include "copy/tasks.h"
#include "engine/job_group.h"
#include "node/sink.h"

namespace headrace::copying {

// Whether this call writes the whole destination, or other calls and processes write some of it.
enum class WriterCount { one, many };

// What all steps of one copy share: what is to be made, where, and within which limits.
class Context {
 public:
  // Chooses the sink. Throws if the destination overlaps the source, or if its file system cannot
  // hold the names. Writes nothing. `store` is the store of `destination`. The reference arguments
  // must outlive this object.
  Context(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, WriterCount writers, Call& call);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const CopySpec& spec() const { return spec_; }
  const CopyOptions& options() const { return options_; }
  // Where the objects are written. For an archive that is its staging folder.
  Store& store() const { return *store_; }
  std::string destination_name() const { return destination_->name(); }
  Call& call() const { return jobs_.call(); }
  JobGroup& jobs() { return jobs_; }
  Sink& sink() { return *sink_; }

  // Whether the copy is one array, written by this call alone. It is then one task, which has the
  // whole budget, since nothing need be set aside for running tasks side by side.
  bool is_one_task() const { return is_one_task_; }
  // Whether the tasks hand their objects to one Committer, so that small ones share their syncs.
  // Tasks that merge into an existing array cannot, since each must retry its own conflicts.
  bool shares_committer() const { return !is_one_task_ && !options_.at; }

  // Reserves the memory that a Job of these tasks holds while it exists. Call it once, before
  // making any Job.
  void reserve(const TaskList& list);
  // For a new N5 array: marks the folder above it that other readers open as the container.
  void mark_n5_container() const;

 private:
  std::unique_ptr<Sink> make_sink();

  const CopySpec& spec_;
  const Location& location_;
  const std::shared_ptr<Store> destination_;
  const std::shared_ptr<Store> store_;
  const CopyOptions& options_;
  const bool is_one_task_;
  JobGroup jobs_;
  std::unique_ptr<Sink> sink_;
};

}  // namespace headrace::copying
