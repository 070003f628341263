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

namespace headrace {

// Carries faults from the workers to the calling thread, once for each object.
class FaultLog {
 public:
  explicit FaultLog(std::function<void(const Fault&)> on_fault) : on_fault_(std::move(on_fault)) {}

  // For any thread.
  void add(Fault fault);
  void add(const Region& region, std::int64_t object, std::string_view cause);
  StoredSource::Tolerate tolerate(const Region& region);

  // For the calling thread.
  void deliver();
  std::uint64_t count() const { return count_; }

 private:
  const std::function<void(const Fault&)> on_fault_;
  std::uint64_t count_ = 0;
  std::mutex mutex_;  // Guards all below.
  std::vector<Fault> waiting_;
  std::map<const Store*, IdSet> seen_;
};

// Compares an origin with a selection that has the same axes and is not empty.
class CompareJob {
 public:
  // Plans it, and reads nothing. It borrows its arguments.
  CompareJob(const SourceValues& origin, const SelectedRegion& target, JobGroup& jobs);

  const Schedule& schedule() const { return schedule_; }
  void run(FaultLog& faults);
  // For a copy's own result. A fault throws ErrorKind::damaged, and makes the journal, if there is
  // one, forget its progress: which of the finished objects can be trusted is anyone's guess then.
  void require_equal(Journal* journal);

 private:
  const SourceValues& origin_;
  const SelectedRegion& target_;
  JobGroup& jobs_;
  Job job_;
  Schedule schedule_;
};

}  // namespace headrace
