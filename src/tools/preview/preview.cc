#include "headrace/preview.h"

#include "engine/read.h"
#include "node/array_state.h"
#include "tools/preview/png_file.h"

namespace headrace {
namespace {

constexpr int kLargestPreview = 16384;
// Below this, a limit that is too tight is an error.
constexpr int kSmallestShrunkPreview = 64;

struct Drawn {
  previewing::Frame frame;
  previewing::Picture picture;
};

// Halves the size until the picture fits in `room`, which is what the first frame's reading leaves.
Drawn draw_within_limit(const previewing::Subject& subject, PreviewOptions options,
                        const std::optional<Dims>& focus, std::uint64_t& room, JobGroup& jobs) {
  for (const int wanted = options.size;; options.size /= 2) {
    const previewing::Frame frame = frame_of(subject, options, focus, jobs.call());
    const previewing::Painter painter(subject, frame, options.projection);
    if (room == 0) {
      jobs.plan(read_job(frame.region));
      room = jobs.limits().memory() - std::min(jobs.limits().memory() - 1, jobs.limits().minimum());
    }
    if (options.size / 2 >= kSmallestShrunkPreview && painter.memory() > room) continue;
    if (options.size < wanted) {
      jobs.call().warn(
          fmt::format("the memory limit leaves room for a size of only {}", options.size));
    }
    return {frame, painter.paint(jobs)};
  }
}

}  // namespace

Projection parse_projection(std::string_view text) {
  if (text == "max") return Projection::max;
  if (text != "mean") fail(ErrorKind::invalid_argument, "'{}' is not max or mean", text);
  return Projection::mean;
}

Preview preview(const ArrayOrGroup& source, const PreviewOptions& options, const RunOptions& run) {
  if (options.size < 1 || options.size > kLargestPreview) {
    fail(ErrorKind::invalid_argument, "the size of a preview must be from 1 to {}",
         kLargestPreview);
  }
  Call call(run);
  JobGroup jobs(call, "preview");
  previewing::Subject subject = previewing::find_subject(source, call);
  if (options.path) previewing::check_png_path(*options.path, subject.array.location());
  subject.labels |= options.labels;
  if (subject.labels && subject.array.type().kind == DataType::Kind::floating) {
    fail(ErrorKind::invalid_argument, "{}: holds {} values, and labels are whole numbers",
         subject.array.state().store->name(), subject.array.type().name());
  }
  if (subject.labels && options.projection == Projection::mean) {
    fail(ErrorKind::invalid_argument, "labels have no mean. Project their maximum.");
  }

  std::uint64_t room = 0;
  std::optional<Drawn> drawn = draw_within_limit(subject, options, std::nullopt, room, jobs);
  if (drawn->picture.blank && drawn->frame.free) {
    if (const auto place = stored_place(subject, options, jobs.limits().memory(), call)) {
      drawn.reset();
      drawn = draw_within_limit(subject, options, place, room, jobs);
    }
  }
  const auto& [frame, picture] = *drawn;
  if (frame.cropped) {
    call.warn(
        "only part of the plane is drawn, since all of it would take long to read. Select the "
        "part that you want, or make a pyramid.");
  }
  std::string description = frame.describe();
  if (frame.roles.depth >= 0) {
    description +=
        fmt::format(", {} along axis {}", options.projection == Projection::max ? "max" : "mean",
                    frame.roles.depth);
  }
  Preview result = {to_png(picture), picture.width, picture.height,
                    fmt::format("{}; {}", description, picture.legend)};
  call.check();
  if (options.path) previewing::write_png(*options.path, result.png, jobs.limits().sync());
  result.stats = jobs.monitor().stats();
  return result;
}

}  // namespace headrace
