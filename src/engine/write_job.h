#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "engine/source/object_listing.h"
#include "engine/source/stored_source.h"
#include "engine/write.h"

namespace headrace {

// The values that a write, a copy or a comparison starts from.
class Origin {
 public:
  // Nothing but the fill of `target`, or no values at all: chunks that the job covers only in part
  // are then written anew with those that they have.
  enum class Blank { fill, unchanged };
  explicit Origin(const Region& target, Blank blank = Blank::fill);
  // `values` has the axes of `target`.
  Origin(const Values& values, const Region& target);
  Origin(const Region& region, Survey found, Call& call);

  const Side& side() const { return side_; }
  SourceFill fill() const { return fill_; }
  // Null unless it is stored.
  const Region* region() const { return std::get_if<Region>(&values_); }
  const Survey& found() const { return found_; }
  // Whether some of it is known to hold nothing.
  bool sparse() const;

  std::unique_ptr<Source> source(const Schedule& schedule, Call& call,
                                 StoredSource::Tolerate tolerate = {},
                                 Journal* journal = nullptr) const;

 private:
  std::variant<Blank, Values, Region> values_;
  Survey found_;
  Side side_;
  const SourceFill fill_;
};

// Writes an origin to a region that has the same axes and is not empty.
class Transfer {
 public:
  // Plans it, and writes nothing. It borrows its arguments. The target's store takes `held` bytes.
  Transfer(const Origin& origin, const Region& target, bool fresh, JobGroup& jobs,
           std::uint64_t held = 0);
  Transfer(const Origin& origin, Target target, JobGroup& jobs, std::uint64_t held = 0);

  const Schedule& schedule() const { return schedule_; }
  // Throws ErrorKind::unsupported, before it writes, if the store could lose another writer's work.
  void run(std::string_view activity, Journal* journal = nullptr);

 private:
  const Origin& origin_;
  JobGroup& jobs_;

  Target target_;
  Job job_;
  Schedule schedule_;
};

}  // namespace headrace
