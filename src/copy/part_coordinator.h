#pragma once

#include <optional>

#include "copy/context.h"

namespace headrace::copying {

// Lets the parts of a copy to a new array or group work together, through the destination alone.
// They share a journal and a set of completion markers there, which no part owns.
//
// Invariants:
// - The shared journal identifies the job and holds no progress. The job is running for as long as
//   that journal exists.
// - A part writes its marker only after all its objects are committed.
// - A part reads the markers only after it has written its own, so at least one part sees them all.
// - After publishing, the shared journal is removed before the markers, so that no part mistakes
//   its missing marker for work to do.
class PartCoordinator {
 public:
  // The context must outlive this object.
  PartCoordinator(Context& context, std::int64_t parts);

  // The names of a part's own journal, and of the journal for the work that remains when all parts
  // have ended.
  static JournalName journal_of(Part part);
  static JournalName final_journal();

  bool is_running() const;
  // Throws as decide_start() does, unless the job is already running or may begin.
  void require_may_join() const;
  // Makes the same check, and begins the job if it is not running.
  void join() const;
  // Begins the job as a copy without parts would, which includes overwriting if that was asked for.
  void prepare() const;

  // Returns the part's marker, or nothing if it has not ended. A marker records the version of the
  // source that the part saw, and how many objects it stored.
  std::optional<JournalRecord> read_marker(std::int64_t part) const;
  void write_marker(std::int64_t part, const JournalRecord& marker) const;
  bool all_ended() const;
  // The sums of `stored` and `source_digest` over all markers. Empty unless all parts have ended.
  std::optional<JournalRecord> sum_of_markers() const;
  // After this, every part has to run again.
  void erase_markers() const;

  // Removes the shared journal, the markers, and whatever killed parts have left. Call it after
  // publishing, or from a part that ended after the result was published.
  void clean_up() const;

 private:
  void erase_part_journals() const;

  Store& store_;
  const JobGroup& jobs_;
  Call& call_;
  const std::int64_t parts_;
  WriteIntent intent_;
};

}  // namespace headrace::copying
