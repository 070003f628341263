#pragma once

#include <optional>

#include "copy/context.h"

namespace headrace::copying {

// How the parts of a copy to a new array or group work together, through the destination alone.
//
// They share two things there, which no part owns. The shared journal says which job this is, and
// holds no progress; the job is running for as long as it exists. And each part that has ended
// leaves a mark, once all its objects are committed. A part looks at the marks after it has left
// its own, so at least one part sees them all. After publishing, the shared journal is removed
// before the marks, so that no part takes the lack of its mark for work to do.
class PartCoordinator {
 public:
  // It borrows the context.
  PartCoordinator(Context& context, std::int64_t parts);

  // A part's own journal, and the one for the work that is left when all have ended.
  static JournalName journal_of(Part part);
  static JournalName last_journal();

  bool is_running() const;
  // Throws as examine() does unless the job is running, or may begin.
  void require_may_join() const;
  // The same, and begins the job if need be.
  void join() const;
  // Begins it as a copy without parts would, overwriting if asked.
  void prepare() const;

  // Empty unless the part has ended. A mark has the version of the source that the part saw, and
  // what it stored.
  std::optional<JournalRecord> read_mark(std::int64_t part) const;
  void write_mark(std::int64_t part, const JournalRecord& mark) const;
  bool all_ended() const;
  // The sums of `stored` and `source_digest` in the marks. Empty unless all parts have ended.
  std::optional<JournalRecord> sum_of_marks() const;
  // Every part then has to run again.
  void erase_marks() const;

  // Once the result is published, or for a part that ended after that: removes all that is shared,
  // and what killed parts have left.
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
