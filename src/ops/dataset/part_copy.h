#pragma once

#include "ops/dataset/consignment.h"
#include "ops/dataset/meeting.h"

namespace headrace {

// One part of a job. Making it checks and plans everything, and writes nothing.
class PartCopy {
 public:
  PartCopy(const Site& site, Share share, Part part);

  const Consignment& own() const { return own_; }
  std::int64_t finished_earlier() const;
  // `on_begin` runs before anything is written.
  void run(FunctionRef<void()> on_begin);

 private:
  bool meets_result(FunctionRef<void()> step);
  bool has_ended() const;
  void write_own();
  void confirm();
  void require_sound_parts() const;
  void write_last(Journal& journal);
  void finish_job();
  void finish_job_once();

  const Site site_;
  const Part part_;
  Call& call_;
  const std::vector<Lot> lots_;
  Consignment own_;
  Intent intent_;
  std::optional<Meeting> meeting_;   // Parts of a copy into an existing array need none.
  std::optional<Consignment> last_;  // What is left when all parts have ended.
  std::exception_ptr in_the_way_;    // Set if the destination looks like this job's result.
};

}  // namespace headrace
