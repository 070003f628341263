#include "node/sink.h"

#include "base/os/os.h"
#include "node/npy_sink.h"
#include "store/file_store.h"

namespace headrace {
namespace {

// A longer name is hashed in the name of its staging folder, since file systems allow 255 bytes.
constexpr std::size_t kMaxStagedNameLength = 200;

// Each object is committed under its own key, and a new array appears with its metadata.
class ChunkedSink final : public Sink {
 public:
  ChunkedSink(Store& store, Use use, Call& call)
      : Sink(call), store_(store), creates_(use == Use::create) {}

  WriteTarget target(const ArrayRegion& region) override {
    return {.region = region, .fresh = creates_};
  }

  void prepare(WriteIntent intent) override { keep_journal_in(store_, std::move(intent)); }

  void complete(const FinalSteps& steps) override {
    if (steps.verify) steps.verify(nullptr);
    if (steps.publish) steps.publish(*journal());
    remove_journal();
  }

 private:
  Store& store_;
  const bool creates_;
};

}  // namespace

void Sink::keep_journal_in(Store& store, WriteIntent intent) {
  journal_store_ = &store;
  intent_ = std::move(intent);
}

std::int64_t Sink::dry_run() const {
  return journal_store_ != nullptr ? decide_start(*journal_store_, intent_, call_).record.finished
                                   : 0;
}

void Sink::begin(bool sync) {
  if (journal_store_ == nullptr) return;
  // On a disk the claim makes a folder, and a job that is refused should leave no trace.
  if (!journal_store_->remote()) require_may_start(*journal_store_, intent_, call_);
  destination_.emplace(*journal_store_, intent_, sync, call_);
}

std::int64_t Sink::finished_earlier() const {
  return destination_ ? destination_->finished_earlier() : 0;
}

void Sink::remove_journal() {
  if (destination_) destination_->complete(nullptr);
}

std::unique_ptr<Sink> chunked_sink(Store& store, Sink::Use use, Call& call) {
  return std::make_unique<ChunkedSink>(store, use, call);
}

std::unique_ptr<Sink> choose_sink(const Location& location, const ArrayRegion& target,
                                  const SourceFillValue& source, Sink::Use use, Call& call) {
  if (target.metadata->format == Format::npy) return npy_sink(location, target, source, use, call);
  return chunked_sink(*target.store, use, call);
}

std::shared_ptr<Store> staging_beside(const std::string& path) {
  const std::string file = os::canonical(path);
  const std::string name = file.substr(file.rfind('/') + 1);
  return open_file_store(
      fmt::format("{}/.{}.headrace", os::parent(file),
                  name.size() > kMaxStagedNameLength ? identity_of(name) : name));
}

}  // namespace headrace
