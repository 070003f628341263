#include "stream/stream_resources.h"

#include "base/os/os.h"
#include "format/open_node.h"
#include "node/consolidation.h"
#include "store/open_store.h"
#include "stream/existing_target.h"
#include "stream/new_target.h"
#include "stream/position_groups.h"

namespace headrace::streaming {
namespace {

// The callbacks are valid only during the call that opens the stream, so the background work does
// not get them.
RunOptions for_background(RunOptions run) {
  run.progress = nullptr;
  run.log = nullptr;
  run.interrupted = nullptr;
  return run;
}

// The trace covers the stream's whole life, so only the background call writes it.
RunOptions without_trace(RunOptions run) {
  run.trace.reset();
  return run;
}

}  // namespace

StreamResources::StreamResources(const Location& location, const StreamSpec& spec,
                                 const RunOptions& run, FrameCounters& counters)
    : location_(with_absolute_url(location)),
      call_(for_background(run)),
      root_(open_store(location)),
      limits_(call_, "stream", root_->folder().value_or("")),
      counters_(counters) {
  Call open_call(without_trace(run));
  if (spec.append && spec.overwrite)
    fail(ErrorKind::invalid_argument, "a stream cannot both append and overwrite");
  refuse_inside_file(location, open_call);
  const auto found = root_->folder() ? os::status(*root_->folder()) : std::nullopt;
  // Lock before inspecting the target, so that no other stream changes it meanwhile. A folder that
  // does not exist is locked later: locking would create it, even if the stream is then refused.
  if (!root_->folder() || (found && found->type == os::FileType::folder))
    writer_locks_.emplace_back(*root_, open_call);

  std::optional<StreamTarget> existing =
      spec.append ? open_existing_target(location, spec, open_call) : std::nullopt;
  std::optional<NewTarget> fresh;
  StreamTarget& target =
      existing ? *existing : fresh.emplace(location, spec, limits_.memory(), open_call).target();
  PyramidWriter::align(target.starts, target.halvings);
  layout_ = target.starts.front().layout.get();
  images_ = position_paths(target.acquisition.positions);
  if (images_.empty() && target.is_image) images_.emplace_back();
  const std::vector<LevelPlan> plans = reserve_memory(target, existing.has_value(), open_call);

  if (fresh) fresh->create(limits_.sync());
  if (writer_locks_.empty()) writer_locks_.emplace_back(*root_, open_call);
  // A level's first array stands for those of all positions, which would take too many files.
  for (std::size_t level = 0; target.is_image && level < target.starts.size(); ++level)
    writer_locks_.emplace_back(*target.starts[level].layout->store, open_call);
  if (existing) target.store_acquisition(limits_.sync(), open_call);
  start_writers(target, plans, open_call);
  if (fresh) {
    fresh->complete();
  } else {
    refresh_parent_groups(open_call);
  }
}

std::vector<LevelPlan> StreamResources::reserve_memory(const StreamTarget& target, bool resumes,
                                                       Call& open_call) {
  std::vector<const FrameLayout*> layouts;
  layouts.reserve(target.starts.size());
  for (const LevelStartState& start : target.starts) layouts.push_back(start.layout.get());
  const StreamPlan plan = plan_stream(layouts, PyramidWriter::memory(layouts, target.halvings),
                                      resumes, limits_, open_call);
  reservation_.emplace(call_.budget(), plan.limit, plan.memory, open_call,
                       "the stream " + root_->name());
  reservation_->charge(plan.overhead);
  spare_memory_.emplace(*reservation_, plan.spare);
  return plan.levels;
}

void StreamResources::start_writers(StreamTarget& target, const std::vector<LevelPlan>& plans,
                                    Call& open_call) {
  FrameMetadataLog& log = frame_metadata_.emplace(*root_, layout_->staging(), limits_.sync());
  std::vector<std::unique_ptr<LevelWriter>> writers;
  writers.reserve(plans.size());
  for (std::size_t level = 0; level < plans.size(); ++level) {
    writers.push_back(std::make_unique<LevelWriter>(
        std::move(target.starts[level]), plans[level], limits_.sync(),
        level == 0 ? counters_ : coarser_counters_.emplace_back(), level == 0 ? &log : nullptr,
        spare_memory_.value(), call_, open_call));
  }
  pyramid_writer_ = std::make_unique<PyramidWriter>(std::move(writers), std::move(target.halvings),
                                                    reservation_.value(), open_call);
}

void StreamResources::limit_metadata_backlog() {
  if (!frame_metadata().backlog_is_full()) return;
  pyramid_writer_->finest().checkpoint().check_owner_cached(call_);
  frame_metadata().store(call_);
}

void StreamResources::close(DeadlineWaiter& waiter) {
  pyramid_writer_->close(waiter);
  refresh_parent_groups(call_);
}

StreamedImages StreamResources::images() const {
  return {location_, images_, layout_->stored.type, layout_->stored.format, limits_.sync()};
}

RunOptions StreamResources::limits_with(const RunOptions& run) const {
  RunOptions options = without_trace(call_.options());
  options.interrupted = run.interrupted;
  options.log = run.log;
  return options;
}

void StreamResources::refresh_parent_groups(Call& call) const {
  refresh_consolidated(location_, layout_->metadata.format, limits_.sync(), call,
                       images_.empty() ? Refresh::array : Refresh::with_members);
}

Stats StreamResources::stats() {
  Stats stats = call_.stats();
  stats.peak_memory =
      call_.options().whole_process ? os::peak_resident_memory() : reservation_.value().peak();
  return stats;
}

std::uint64_t StreamResources::memory() {
  return call_.options().whole_process ? os::resident_memory() : reservation_.value().held();
}

}  // namespace headrace::streaming
