#pragma once

#include <memory>

#include "engine/array_region.h"
#include "engine/journal/journal.h"
#include "engine/journal/start_decision.h"

namespace headrace {

// A destination that one run of a job has claimed for itself, with that run's journal.
//
// The journal is stored before anything else is changed, and removed after all else is done. So
// whenever the run is killed, the destination is untouched, complete, or marked as this job's, and
// the same job can be run again. The destination is examined only once it is claimed. A bucket has
// no locks, so there the journal's conditional writes let the latest run take over, and stop the
// others.
class ClaimedDestination {
 public:
  // Throws as decide_start() does. Erases what is to be overwritten.
  ClaimedDestination(Store& store, const WriteIntent& intent, bool sync, Call& call);
  ClaimedDestination(const ClaimedDestination&) = delete;
  ClaimedDestination& operator=(const ClaimedDestination&) = delete;
  // Unless the job is complete, this tries briefly to save its progress. It never commits.
  ~ClaimedDestination();

  Journal& journal() { return *journal_; }
  // How many of the job's objects earlier runs finished.
  std::int64_t finished_earlier() const { return finished_earlier_; }
  // Erases everything in these folders, where "" is the whole destination, except the job's
  // journal, its drafts and the intent's preserved folder. The journal must show a rerun that it
  // has to finish the erasing.
  //
  // All metadata is erased, and with sync on durably so, before any chunk is. So no array can ever
  // be opened with half of its chunks. It stops soon after another process has taken the job over.
  void erase(const std::vector<std::string>& folders, const WriteIntent& intent);
  // Publishes `metadata`, if given, and removes every trace of the job.
  void complete(const Metadata* metadata);

 private:
  void start_journal(const WriteIntent& intent);
  void clean_up() noexcept;

  Store& store_;
  const JournalName name_;
  const bool sync_;
  Call& call_;
  std::unique_ptr<Claim> claim_;
  std::unique_ptr<Journal> journal_;
  std::int64_t finished_earlier_ = 0;
  bool completing_ = false;
};

}  // namespace headrace
