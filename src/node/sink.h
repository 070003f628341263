// A sink is where the values of a copy or a write go, and it decides how a new result becomes
// visible. Formats differ in that, and choose_sink() is the only place that knows which format
// needs what. A copy to a zip archive has a sink of its own, whatever the format: archive_sink.h.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/journal/claimed_destination.h"
#include "engine/target/chunk_writer.h"
#include "headrace/location.h"

namespace headrace {

// The steps are prepare(), begin(), writing to target(), and complete(). Nothing is written before
// begin(). A sink that is destroyed before complete() publishes nothing, and keeps its journal.
class Sink {
 public:
  enum class Use { create, update };

  // The bytes of memory and scratch disk that the sink takes in addition to the engine's.
  struct Needs {
    std::uint64_t memory = 0;
    std::uint64_t scratch = 0;
  };

  // What the caller has left to do once all values are written. Either may be empty.
  struct FinalSteps {
    // Reads the values back, and throws ErrorKind::damaged if they are wrong. A new .npy file can
    // be read only through `locator`. For any other destination that is null.
    std::function<void(const std::shared_ptr<const Locator>& locator)> verify = {};
    // Stores the metadata documents. It is called only for a destination that has such documents.
    std::function<void(Journal& journal)> publish = {};
  };

  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Returns the engine's target for this region of the destination. The region must outlive it.
  virtual WriteTarget target(const ArrayRegion& region) = 0;
  virtual Needs needs() const { return {}; }
  // Throws ErrorKind::unsupported unless several processes can each write a share.
  virtual void require_parts_allowed() const {}

  // Tells the sink which job this is. It throws if it can already tell that the job may not run. A
  // plain write keeps no journal, and skips this step.
  virtual void prepare(WriteIntent intent) = 0;
  // Replaces begin() in a dry run. It makes the same checks, and returns what finished_earlier()
  // would.
  std::int64_t dry_run() const;
  // Claims the destination, and erases what is to be overwritten.
  virtual void begin(bool sync);
  // How many of the job's objects earlier runs finished.
  std::int64_t finished_earlier() const;
  // Null if no progress is kept.
  Journal* journal() { return destination_ ? &destination_->journal() : nullptr; }
  // Runs the last steps, makes the result appear, and removes every trace of the job.
  virtual void complete(const FinalSteps& steps) = 0;

 protected:
  explicit Sink(Call& call) : call_(call) {}
  // For prepare(): makes begin() keep the job's journal in `store`, which must outlive the sink.
  void keep_journal_in(Store& store, WriteIntent intent);
  void remove_journal();

  Call& call_;
  std::optional<ClaimedDestination> destination_;

 private:
  Store* journal_store_ = nullptr;
  WriteIntent intent_;
};

// Returns a sink for any number of arrays whose chunks are objects in `store`, which must outlive
// it.
std::unique_ptr<Sink> chunked_sink(Store& store, Sink::Use use, Call& call);

// Returns the sink for the array at `location`. `target` is the whole region that the job writes,
// and `source` is the fill of the values written. The target's store and metadata must outlive the
// sink.
std::unique_ptr<Sink> choose_sink(const Location& location, const ArrayRegion& target,
                                  const SourceFillValue& source, Sink::Use use, Call& call);

// The hidden folder in which the file at this local path is built.
std::shared_ptr<Store> staging_beside(const std::string& path);

}  // namespace headrace
