#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "engine/source/object_listing.h"
#include "engine/source/stored_source.h"
#include "engine/write.h"

namespace headrace {

// The input of a write, a copy or a comparison: a stored region, values in memory, or no data. It
// describes that input to the planner, and makes the Source once there is a schedule.
class SourceValues {
 public:
  // A source without data. `fill` gives the target's fill value everywhere. `unchanged` gives no
  // values at all, so chunks that the job covers in part are rewritten with the values they have.
  enum class EmptySource { fill, unchanged };
  explicit SourceValues(const ArrayRegion& target, EmptySource kind = EmptySource::fill);
  // `values` has the axes of `target`.
  SourceValues(const Values& values, const ArrayRegion& target);
  SourceValues(const ArrayRegion& region, ObjectListing found, Call& call);

  const ArrayDesc& desc() const { return desc_; }
  SourceFillValue fill() const { return fill_; }
  // Null unless the values are in a stored array.
  const ArrayRegion* region() const { return std::get_if<ArrayRegion>(&values_); }
  const ObjectListing& found() const { return found_; }
  // Whether some of the source is known to have no stored values.
  bool sparse() const;

  // The result must not outlive this or `schedule`. `journal` gets the version of each object that
  // is read, if the listing has `first_logged`.
  std::unique_ptr<Source> source(const Schedule& schedule, Call& call,
                                 StoredSource::ErrorHandler on_error = {},
                                 Journal* journal = nullptr) const;

 private:
  std::variant<EmptySource, Values, ArrayRegion> values_;
  ObjectListing found_;
  ArrayDesc desc_;
  const SourceFillValue fill_;
};

// Plans and runs a write to a region that is not empty and has the same axes as the source.
class WriteJob {
 public:
  // Plans the job, and writes nothing. The arguments must outlive it. `held` is memory that the
  // target's store takes.
  WriteJob(const SourceValues& source_values, WriteTarget target, JobGroup& jobs,
           std::uint64_t held = 0);

  const Schedule& schedule() const { return schedule_; }
  // Throws ErrorKind::unsupported, before it writes, if the store could lose another writer's work.
  void run(std::string_view activity, Journal* journal = nullptr);

 private:
  const SourceValues& source_values_;
  JobGroup& jobs_;

  WriteTarget target_;
  Job job_;
  Schedule schedule_;
};

}  // namespace headrace
