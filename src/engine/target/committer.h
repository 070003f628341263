#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/journal/journal.h"
#include "format/locator.h"

namespace headrace {

class BandSink;

// An object whose every chunk has been dealt with.
struct FinishedObject {
  std::int64_t number = 0;   // In the array.
  std::int64_t ordinal = 0;  // In the journal.
  std::string key;
  std::unique_ptr<Draft> draft;  // Null if it is all fill, or went to a sink.
  std::uint64_t size = 0;
  bool counts = true;         // In the stats, as metadata does not.
  bool erase = false;         // Without a draft: something may be there that must go.
  ObjectPointer merged_with;  // The commit holds only if this is still what is there.
};

// Makes finished objects appear. With sync on, that goes in batches on another thread: sync the
// data, rename, sync the folders, and only then tell the journal. Uploads run side by side.
class Committer {
 public:
  // With `sink`, the objects are bands that it has taken already, and need only be synced.
  Committer(Store& store, bool sync, int backlog, Journal* journal, Call& call,
            BandSink* sink = nullptr);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  // Discards what has not been committed.
  ~Committer();

  // For any thread. Waits while storage lags too far behind.
  void add(FinishedObject object);
  // For any thread: another writer changed the object with this number first.
  void add_conflict(std::int64_t number);

  // These are for the calling thread. Like add(), they throw the first error of any commit.
  // Starts a batch or a save of the journal if it is time.
  void tick();
  // Commits all that was added. Returns the objects that other writers changed first.
  std::vector<std::int64_t> finish();

 private:
  using Batch = std::vector<FinishedObject>;

  bool apply(FinishedObject& object);
  bool erase(const std::string& key, const Expect& expect);
  void sync_data(const Batch& batch);
  void commit(Batch& batch);
  // These need mutex_.
  void start_background_commit(Batch batch, bool flushes);
  void start_flush();
  void wait_or_rethrow(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> condition);
  bool batch_is_full() const;

  Store& store_;
  BandSink* const sink_;
  const bool uploads_;
  const bool batches_;
  const std::size_t backlog_;
  Journal* const journal_;
  Call& call_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  Batch batch_;
  std::uint64_t batch_bytes_ = 0;
  std::size_t in_flight_ = 0;  // Objects that background tasks hold.
  int tasks_ = 0;
  bool flushing_ = false;
  Clock::time_point last_flush_ = Clock::now();
  std::vector<std::int64_t> conflicts_;
  std::exception_ptr error_;
};

}  // namespace headrace
