#include "stream/open_stream.h"

#include "base/os/os.h"
#include "format/open_node.h"
#include "node/consolidation.h"
#include "store/open_store.h"
#include "stream/stream_target.h"

namespace headrace::streaming {
namespace {

// The callbacks belong to the call that opens the stream, and the trace to all of its life.
RunOptions for_background(RunOptions run) {
  run.progress = nullptr;
  run.log = nullptr;
  run.interrupted = nullptr;
  return run;
}

RunOptions for_opening(RunOptions run) {
  run.trace.reset();
  return run;
}

}  // namespace

OpenStream::OpenStream(const Location& location, const StreamSpec& spec, const RunOptions& run,
                       FrameCounters& counters)
    : location_(anchored(location)),
      call_(for_background(run)),
      limits_(call_, "stream", open_store(location)->folder().value_or("")) {
  Call opening(for_opening(run));
  if (spec.append && spec.overwrite)
    fail(ErrorKind::invalid_argument, "a stream cannot both append and overwrite");
  refuse_inside_file(location, opening);
  const std::shared_ptr<Store> root = open_store(location);
  const auto found = root->folder() ? os::status(*root->folder()) : std::nullopt;
  // What is there holds still only once it is ours, and what is refused leaves no folder behind.
  if (!root->folder() || (found && found->type == os::FileType::folder))
    writer_locks_.emplace_back(*root, opening);

  std::optional<StreamTarget> target =
      spec.append ? find_target(location, spec, opening) : std::nullopt;
  const bool resumes = target.has_value();
  if (!resumes) target = design_target(location, spec, limits_.memory(), opening);
  PyramidWriter::align(target->starts, target->halvings);
  std::vector<const FrameLayout*> frame_layouts;
  for (const LevelStart& start : target->starts) frame_layouts.push_back(start.frame_layout.get());
  frame_layout_ = frame_layouts.front();
  const StreamPlan plan = plan_stream(frame_layouts, resumes, limits_, opening);
  reservation_.emplace(call_.budget(), plan.limit, plan.memory, opening);
  reservation_->make_pinned();
  reservation_->charge(plan.overhead);

  const std::unique_ptr<Destination> starting =
      resumes ? nullptr
              : make_target(location, *root, *target, spec.overwrite, limits_.sync(), opening);
  if (writer_locks_.empty()) writer_locks_.emplace_back(*root, opening);
  for (const FrameLayout* frame_layout : frame_layouts) {
    if (frame_layout->store->identity() != root->identity())
      writer_locks_.emplace_back(*frame_layout->store, opening);
  }
  std::vector<std::unique_ptr<LevelWriter>> level_writers;
  for (std::size_t level = 0; level < frame_layouts.size(); ++level) {
    FrameCounters& own = level == 0 ? counters : coarser_counters_.emplace_back();
    level_writers.push_back(std::make_unique<LevelWriter>(std::move(target->starts[level]),
                                                          plan.arrays[level], limits_.sync(), own,
                                                          *reservation_, call_, opening));
  }
  pyramid_writer_ = std::make_unique<PyramidWriter>(
      std::move(level_writers), std::move(target->halvings), *reservation_, opening);
  resumes ? tell_groups_above(opening) : starting->complete(nullptr);
}

void OpenStream::close(Waiter& waiter) {
  pyramid_writer_->close(waiter);
  tell_groups_above(call_);
}

void OpenStream::tell_groups_above(Call& call) const {
  refresh_consolidated(location_, frame_layout_->metadata.format, limits_.sync(), call,
                       coarser_counters_.empty() ? Refresh::array : Refresh::with_members);
}

Stats OpenStream::stats() {
  Stats stats = call_.stats();
  stats.peak_memory =
      call_.options().whole_process ? os::peak_resident_memory() : reservation_.value().peak();
  return stats;
}

std::uint64_t OpenStream::memory() {
  return call_.options().whole_process ? os::resident_memory() : reservation_.value().held();
}

}  // namespace headrace::streaming
