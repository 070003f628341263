#include "copy/compare_job.h"

#include "engine/compare.h"
#include "engine/view/view_source.h"
#include "headrace/text.h"

namespace headrace::copying {

void FaultLog::add(Fault fault) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(fault));
}

void FaultLog::add(const ArrayRegion& region, std::int64_t object, std::string_view cause) {
  std::string name = region.object_name(object);
  if (cause.starts_with(name + ": ")) cause.remove_prefix(name.size() + 2);
  const std::scoped_lock lock(mutex_);
  if (seen_[region.store].insert(object)) waiting_.push_back({std::move(name), std::string(cause)});
}

StoredSource::ErrorHandler FaultLog::tolerate(const ArrayRegion& region) {
  return [this, &region](std::int64_t object, const Error& error) {
    // A lack of memory is no fault of the object.
    if (error.kind() == ErrorKind::memory) return false;
    // An unreachable service says nothing about this object, and failing once for every object
    // would be slow.
    if (error.kind() == ErrorKind::io && region.store->remote()) return false;
    add(region, object, error.what());
    return true;
  };
}

void FaultLog::deliver() {
  std::unique_lock lock(mutex_);
  const std::vector<Fault> faults = std::exchange(waiting_, {});
  lock.unlock();
  count_ += faults.size();
  if (!on_fault_) return;
  for (const Fault& fault : faults) on_fault_(fault);
}

CompareJob::CompareJob(const SourceValues& source_values, const SelectedRegion& target,
                       JobGroup& jobs)
    : source_values_(source_values),
      target_(target),
      jobs_(jobs),
      job_(compare_job(source_values.desc(), target.region)) {
  job_.held = source_values.found().occupancy.memory() +
              listing_memory(target.region, jobs.limits().memory());
  schedule_ = jobs.plan(job_);
}

void CompareJob::require_equal(Journal* journal) {
  FaultLog faults([&](const Fault& fault) {
    if (journal != nullptr) journal->forget_progress();
    fail(ErrorKind::damaged, "{}: {}. The copy failed its verification; run it again.",
         fault.object, fault.cause);
  });
  run(faults);
}

void CompareJob::run(FaultLog& faults) {
  const ArrayRegion& region = target_.region;
  Call& call = jobs_.call();
  const Occupancy occupancy =
      list_objects_to_verify(region, jobs_.limits().memory(), call).occupancy;
  Executor executor(job_, schedule_, jobs_, "verifying");
  executor.on_tick([&] { faults.deliver(); });

  const ArrayRegion* const stored = source_values_.region();
  const auto source = source_values_.source(schedule_, call,
                                            stored != nullptr ? faults.tolerate(*stored) : nullptr);
  const auto target = chunked_source(region, occupancy, schedule_.target,
                                     schedule_.concurrency.cached, call, faults.tolerate(region));
  const auto differs = [&](std::int64_t object, const Dims& where) {
    Shape index;
    for (const int axis : target_.kept_axes())
      index.push_back(region.window.position(axis, where[axis]));
    faults.add(
        region, object,
        fmt::format("differs from {} at index {}",
                    stored != nullptr ? stored->store->name() : "the source", format_shape(index)));
  };
  compare_region(*source, source_values_.fill().fill.value(), *target, differs, executor);
  faults.deliver();
  executor.report_end();
}

}  // namespace headrace::copying
