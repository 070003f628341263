#include "stream/open_stream.h"

#include "base/os/os.h"
#include "format/open_node.h"
#include "node/consolidation.h"
#include "store/open_store.h"
#include "stream/stream_target.h"

namespace headrace {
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

Acquisition::Acquisition(const Location& location, const StreamSpec& spec, const RunOptions& run,
                         FrameTally& tally)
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
    tenancies_.emplace_back(*root, opening);

  std::optional<Venue> venue = spec.append ? find_venue(location, spec, opening) : std::nullopt;
  const bool resumes = venue.has_value();
  if (!resumes) venue = design_venue(location, spec, limits_.memory(), opening);
  Cascade::align(venue->starts, venue->halvings);
  std::vector<const Course*> courses;
  for (const TrackStart& start : venue->starts) courses.push_back(start.course.get());
  course_ = courses.front();
  const StreamPlan plan = plan_stream(courses, resumes, limits_, opening);
  allowance_.emplace(call_.budget(), plan.limit, plan.memory, opening);
  allowance_->make_lasting();
  allowance_->charge(plan.overhead);

  const std::unique_ptr<Destination> starting =
      resumes ? nullptr
              : make_venue(location, *root, *venue, spec.overwrite, limits_.sync(), opening);
  if (tenancies_.empty()) tenancies_.emplace_back(*root, opening);
  for (const Course* course : courses) {
    if (course->store->identity() != root->identity())
      tenancies_.emplace_back(*course->store, opening);
  }
  std::vector<std::unique_ptr<Track>> tracks;
  for (std::size_t level = 0; level < courses.size(); ++level) {
    FrameTally& own = level == 0 ? tally : coarser_tallies_.emplace_back();
    tracks.push_back(std::make_unique<Track>(std::move(venue->starts[level]), plan.arrays[level],
                                             limits_.sync(), own, *allowance_, call_, opening));
  }
  cascade_ = std::make_unique<Cascade>(std::move(tracks), std::move(venue->halvings), *allowance_,
                                       opening);
  resumes ? tell_groups_above(opening) : starting->complete(nullptr);
}

void Acquisition::close(Vigil& vigil) {
  cascade_->close(vigil);
  tell_groups_above(call_);
}

void Acquisition::tell_groups_above(Call& call) const {
  refresh_consolidated(location_, course_->metadata.format, limits_.sync(), call,
                       coarser_tallies_.empty() ? Refresh::array : Refresh::with_members);
}

Stats Acquisition::stats() {
  Stats stats = call_.stats();
  stats.peak_memory =
      call_.options().whole_process ? os::peak_resident_memory() : allowance_.value().peak();
  return stats;
}

std::uint64_t Acquisition::memory() {
  return call_.options().whole_process ? os::resident_memory() : allowance_.value().held();
}

}  // namespace headrace
