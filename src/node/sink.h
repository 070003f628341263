// Where the values of a copy or a write go, and how a new result comes to be seen. Formats differ
// in that, and choose_sink() is the one place that knows which format needs what.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/journal/destination.h"
#include "engine/target/chunk_writer.h"
#include "headrace/location.h"

namespace headrace {

// The steps are prepare(), begin(), writing to target(), and complete(). Nothing is changed before
// begin(). A sink that is destroyed before complete() publishes nothing, and keeps its journal.
class Sink {
 public:
  enum class Use { create, update };

  // What it takes beyond the engine's own needs.
  struct Needs {
    std::uint64_t memory = 0;
    std::uint64_t scratch = 0;
  };

  // What the caller has left to do once all values are written. Either may be empty.
  struct LastSteps {
    // Reads the values back, and throws ErrorKind::damaged if they are wrong. A new file can be
    // read only through `locator`, which is null for all else.
    std::function<void(const std::shared_ptr<const Locator>& locator)> verify = {};
    // Stores the metadata documents. It runs only where something new needs them.
    std::function<void(Journal& journal)> publish = {};
  };

  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // What the engine is to write for this region of the destination. It borrows the region.
  virtual WriteTarget target(const Region& region) = 0;
  virtual Needs needs() const { return {}; }
  // Throws ErrorKind::unsupported unless several processes can each write a share.
  virtual void require_parts_allowed() const {}

  // Names the job, and may refuse it. A plain write, which keeps no journal, leaves this step out.
  virtual void prepare(WriteIntent intent) = 0;
  // In place of begin(): makes the same checks, and returns what finished_earlier() would.
  std::int64_t dry_run() const;
  // Claims the destination, and erases what is to be overwritten.
  virtual void begin(bool sync);
  // How many of the job's objects earlier runs finished.
  std::int64_t finished_earlier() const;
  // Null if no progress is kept.
  Journal* journal() { return destination_ ? &destination_->journal() : nullptr; }
  // Runs the last steps, makes the result appear, and removes every trace of the job.
  virtual void complete(const LastSteps& steps) = 0;

 protected:
  explicit Sink(Call& call) : call_(call) {}
  // For prepare(): the job's journal is to be in `store`, which it borrows.
  void keep_journal_in(Store& store, WriteIntent intent);
  void remove_journal();

  Call& call_;
  std::optional<Destination> destination_;

 private:
  Store* journal_store_ = nullptr;
  WriteIntent intent_;
};

// For any number of arrays whose chunks have keys in `store`, which it borrows.
std::unique_ptr<Sink> chunked_sink(Store& store, Sink::Use use, Call& call);

// For the array at `location`. `target` is all that the job writes of it, and `source` the fill of
// what is written. It borrows the target's store and metadata.
std::unique_ptr<Sink> choose_sink(const Location& location, const Region& target,
                                  const SourceFill& source, Sink::Use use, Call& call);

}  // namespace headrace
