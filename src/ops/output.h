#pragma once

#include <memory>
#include <optional>

#include "engine/open_objects.h"
#include "ops/destination.h"

namespace headrace {

// Where a copy goes. Making one changes nothing, and throws unless the copy may go ahead.
class Output {
 public:
  // Reads back what was written, and throws ErrorKind::damaged if that is wrong.
  using Check = FunctionRef<void(const Metadata& written)>;

  // What it takes beyond the engine's own needs.
  struct Needs {
    std::uint64_t memory = 0;
    std::uint64_t scratch = 0;
  };

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  // What the engine is to write, and whether it may ignore what is there.
  const Region& region() const { return *region_; }
  virtual bool fresh() const { return true; }
  Target target() const { return {.region = region(), .fresh = fresh(), .sink = sink_}; }
  virtual Needs needs() const { return {}; }
  std::int64_t objects() const { return intent_.job.objects; }
  std::int64_t finished_earlier() const { return finished_earlier_; }

  virtual void begin(bool sync);
  // Null before begin(), or if no progress is kept.
  Journal* journal() { return destination_ ? &destination_->journal() : nullptr; }
  // Runs `check`, if given, makes the result appear, and removes every trace of the job.
  virtual void complete(std::optional<Check> check) = 0;

 protected:
  Output(Intent intent, Call& call) : intent_(std::move(intent)), call_(call) {}
  // For the constructor. It borrows both; the journal goes to `journal_store`, unless that is null.
  void aim(const Region& region, Store* journal_store);

  BandSink* sink_ = nullptr;
  Intent intent_;
  Call& call_;
  std::optional<Destination> destination_;

 private:
  const Region* region_ = nullptr;
  Store* journal_store_ = nullptr;
  std::int64_t finished_earlier_ = 0;
};

// For an array whose chunks have keys in its store. It borrows `target`.
std::unique_ptr<Output> chunked_output(const Region& target, Intent intent, Call& call);

}  // namespace headrace
