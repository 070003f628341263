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

// An object that has all its chunks, and waits to be committed.
struct FinishedObject {
  std::int64_t number = 0;   // In the array.
  std::int64_t ordinal = 0;  // In the journal.
  std::string key;
  std::size_t prefix_size = 0;   // How much of `key` is the path of the array.
  std::unique_ptr<Draft> draft;  // Null if it is all fill, or went to a sink.
  std::uint64_t size = 0;
  bool counts = true;         // Whether the stats count it. Metadata does not count.
  bool erase = false;         // If there is no draft: an old object may exist, and must be erased.
  ObjectPointer merged_with;  // If set, the commit succeeds only if this is still stored.
};

// Makes finished objects visible in the store, and then records them in the journal.
//
// It works in one of three ways:
// - Locally without sync, add() commits the object on the worker that calls it.
// - Remotely, each object is uploaded by a task of its own on the I/O pool.
// - Locally with sync, objects are committed in batches on the I/O pool, one batch at a time.
//
// A batch goes in this order: sync the drafts' data, rename the drafts, sync the folders, record
// the objects in the journal. So after a power cut no key has incomplete data, and the journal
// lists no object that was lost.
//
// At most `backlog` objects wait or are in flight, and beyond that add() blocks. A "flush" is the
// background task that commits the current batch, if any, and saves the journal if that is due.
// Only one runs at a time. An object whose conditional commit fails is not recorded in the journal,
// but returned by finish() to be merged again.
class Committer {
 public:
  // With `sink`, the objects are bands that it has written already, and need only be synced.
  Committer(Store& store, bool sync, int backlog, Journal* journal, Call& call,
            BandSink* sink = nullptr);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  // Discards what has not been committed.
  ~Committer();

  // Thread-safe. Waits while the backlog is full.
  void add(FinishedObject object);
  // Thread-safe. Records that another writer changed the object with this number first.
  void add_conflict(std::int64_t number);

  // tick() and finish() are for the calling thread. Like add(), they throw the first error of any
  // commit. tick() starts a flush if a batch or a save of the journal is due.
  void tick();
  // Commits all that was added. Returns the numbers of the objects that other writers changed
  // first.
  std::vector<std::int64_t> finish();

 private:
  using Batch = std::vector<FinishedObject>;

  // Commits or erases one object. False, with the conflict recorded, if its condition failed.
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
