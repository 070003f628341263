// Comparing stored values with their source, for verify() and for a copy that verifies its result.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "engine/selected_region.h"
#include "engine/write_job.h"
#include "headrace/verify.h"

namespace headrace::copying {

// Collects the faults that workers find, and reports them on the calling thread. Each stored object
// is reported at most once.
class FaultLog {
 public:
  explicit FaultLog(std::function<void(const Fault&)> on_fault) : on_fault_(std::move(on_fault)) {}

  // These two are thread-safe.
  void add(Fault fault);
  void add(const ArrayRegion& region, std::int64_t object, std::string_view cause);
  // Returns an error handler for reading `region`, which logs an unreadable object as a fault and
  // lets the read continue.
  StoredSource::ErrorHandler tolerate(const ArrayRegion& region);

  // Passes the queued faults to `on_fault`. This and count() are for the calling thread only.
  void deliver();
  std::uint64_t count() const { return count_; }

 private:
  const std::function<void(const Fault&)> on_fault_;
  std::uint64_t count_ = 0;
  std::mutex mutex_;  // Guards all below.
  std::vector<Fault> waiting_;
  std::map<const Store*, IdSet> seen_;  // The objects that already have a fault.
};

// Compares source values with a stored region. The region must have the same axes, and not be
// empty.
class CompareJob {
 public:
  // Plans the comparison without reading anything. The arguments must outlive this object.
  CompareJob(const SourceValues& source_values, const SelectedRegion& target, JobGroup& jobs);

  const Schedule& schedule() const { return schedule_; }
  void run(FaultLog& faults);
  // Runs the comparison on a copy's own result, and throws ErrorKind::damaged at the first fault.
  // It then also discards the progress in `journal`, which may be null, since no finished object
  // can be trusted.
  void require_equal(Journal* journal);

 private:
  const SourceValues& source_values_;
  const SelectedRegion& target_;
  JobGroup& jobs_;
  headrace::Job job_;
  Schedule schedule_;
};

}  // namespace headrace::copying
