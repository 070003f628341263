#pragma once

#include <optional>
#include <string>

#include "headrace/copy.h"
#include "ops/destination.h"

namespace headrace {

// What the parts of a job that makes a new array or group share in its destination: the journal
// that says which job it is, and a mark for each part that has ended. No part owns them.
class Meeting {
 public:
  // `whole` is the intent of the job without parts.
  Meeting(Store& store, Intent whole, std::int64_t parts, bool sync, Call& call);

  // Throws as examine() does unless the job has begun, or may begin. `join` begins it if need be.
  void check() const;
  void join() const;
  // Begins it as a copy without parts would, overwriting if asked.
  void prepare() const;
  bool under_way() const;

  // If the part has ended: the version of the source that it saw, and what it stored.
  std::optional<JournalRecord> ended(std::int64_t part) const;
  void mark_ended(std::int64_t part, const JournalRecord& mark) const;
  bool all_ended() const;
  // The sums of `stored` and `source_digest` in their marks. Nothing unless all have ended.
  std::optional<JournalRecord> sum_of_marks(std::size_t at_once) const;
  // Every part has to run again.
  void erase_marks() const;
  // Once the result is published, or for a part that ended after that. It also removes what killed
  // parts have left.
  void dissolve(std::size_t at_once) const;

  static JournalName journal_of(Part part);
  // For the work that is left when all have ended.
  static JournalName last_journal();

 private:
  void erase_journals(std::size_t at_once) const;

  Store& store_;
  Intent intent_;
  const std::int64_t parts_;
  const bool sync_;
  Call& call_;
};

}  // namespace headrace
