#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "engine/source/object_listing.h"
#include "engine/source/stored_source.h"
#include "engine/write.h"

namespace headrace {

// The values that a write, a copy or a comparison starts from.
class SourceValues {
 public:
  // Nothing but the fill of `target`, or no values at all: chunks that the job covers only in part
  // are then written anew with those that they have.
  enum class Blank { fill, unchanged };
  explicit SourceValues(const Region& target, Blank blank = Blank::fill);
  // `values` has the axes of `target`.
  SourceValues(const Values& values, const Region& target);
  SourceValues(const Region& region, ObjectListing found, Call& call);

  const ArrayDesc& desc() const { return desc_; }
  SourceFill fill() const { return fill_; }
  // Null unless it is stored.
  const Region* region() const { return std::get_if<Region>(&values_); }
  const ObjectListing& found() const { return found_; }
  // Whether some of it is known to hold nothing.
  bool sparse() const;

  std::unique_ptr<Source> source(const Schedule& schedule, Call& call,
                                 StoredSource::Tolerate on_error = {},
                                 Journal* journal = nullptr) const;

 private:
  std::variant<Blank, Values, Region> values_;
  ObjectListing found_;
  ArrayDesc desc_;
  const SourceFill fill_;
};

// Writes an origin to a region that has the same axes and is not empty.
class WriteJob {
 public:
  // Plans it, and writes nothing. It borrows its arguments. The target's store takes `held` bytes.
  WriteJob(const SourceValues& source_values, const Region& target, bool fresh, JobGroup& jobs,
           std::uint64_t held = 0);
  WriteJob(const SourceValues& source_values, WriteTarget target, JobGroup& jobs, std::uint64_t held = 0);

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
