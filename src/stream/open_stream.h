#pragma once

#include <list>
#include <memory>
#include <optional>

#include "headrace/stream.h"
#include "stream/pyramid_writer.h"
#include "stream/writer_lock.h"

namespace headrace {

// All that a stream holds while it is open.
class Acquisition {
 public:
  // `tally` is for the finest array. It makes every check before it changes anything.
  Acquisition(const Location& location, const StreamSpec& spec, const RunOptions& run,
              FrameTally& tally);

  const Course& course() const { return *course_; }
  Cascade& cascade() { return *cascade_; }
  Call& call() { return call_; }
  void close(Vigil& vigil);
  // These two are thread-safe.
  Stats stats();
  std::uint64_t memory();

 private:
  void tell_groups_above(Call& call) const;

  const Location location_;
  Call call_;
  CallLimits limits_;
  std::list<Tenancy> tenancies_;
  std::optional<Allowance> allowance_;
  std::list<FrameTally> coarser_tallies_;
  const Course* course_ = nullptr;
  std::unique_ptr<Cascade> cascade_;
};

}  // namespace headrace
