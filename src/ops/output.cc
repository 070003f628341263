#include "ops/output.h"

#include "engine/survey.h"

namespace headrace {
namespace {

class ChunkedOutput final : public Output {
 public:
  ChunkedOutput(const Region& target, Intent intent, Call& call) : Output(std::move(intent), call) {
    aim(target, target.store);
  }

  bool fresh() const override { return intent_.creates; }

  void complete(std::optional<Check> check) override {
    HEADRACE_ASSERT(destination_.has_value());
    if (check) (*check)(*region().metadata);
    destination_->complete(intent_.creates ? region().metadata : nullptr);
  }
};

}  // namespace

void Output::aim(const Region& region, Store* journal_store) {
  region_ = &region;
  intent_.count_stored = [this](const IdSet& done) {
    return sink_ == nullptr ? count_stored(*region_, done, 0, call_) : std::nullopt;
  };
  intent_.each_array = [this](FunctionRef<void(const Metadata&)> visit) {
    visit(*region_->metadata);
  };
  intent_.job.objects = region.window.count_cells(region.all(), region.grid.shards);
  journal_store_ = journal_store;
  if (journal_store_ != nullptr) {
    finished_earlier_ = examine(*journal_store_, intent_, call_).record.finished;
  }
}

void Output::begin(bool sync) {
  if (journal_store_ == nullptr) return;
  finished_earlier_ =
      destination_.emplace(*journal_store_, intent_, sync, call_).finished_earlier();
}

std::unique_ptr<Output> chunked_output(const Region& target, Intent intent, Call& call) {
  return std::make_unique<ChunkedOutput>(target, std::move(intent), call);
}

}  // namespace headrace
