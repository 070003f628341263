#include "node/resize.h"

#include <list>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/os/os.h"
#include "engine/write_job.h"
#include "format/n5/block.h"
#include "format/new_array.h"
#include "format/node.h"
#include "format/zarr/zarr_json.h"
#include "node/array_state.h"

namespace headrace {
namespace {

constexpr const char* kResizeFolder = ".headrace-resize";
constexpr const char* kResizeKey = ".headrace-resize.record";
constexpr int kResizeVersion = 1;
// How often a resize that waits for another one tries the claim again.
constexpr auto kResizeClaimInterval = std::chrono::milliseconds(5);
// Removing the empty folder is optional, so it must not delay an interrupt noticeably.
constexpr auto kResizeCleanupTimeout = std::chrono::milliseconds(400);

// A planned write that rewrites the chunks of one box.
struct PlannedRewrite {
  PlannedRewrite(const ArrayRegion& box, SourceValues::EmptySource blank, JobGroup& jobs)
      : region(box),
        source_values(region, blank),
        writer(source_values, {.region = region}, jobs) {}

  ArrayRegion region;
  SourceValues source_values;
  WriteJob writer;
};

// Plans the erasing of the values outside `shape`, as one disjoint box for each axis that shrinks.
void plan_erasing(ArrayRegion rest, const Shape& shape, JobGroup& jobs,
                  std::list<PlannedRewrite>& rewrites) {
  for (int axis = 0; axis < rest.grid.rank(); ++axis) {
    if (shape[axis] >= rest.count[axis]) continue;
    ArrayRegion cut = rest;
    cut.window.start[axis] = shape[axis];
    cut.count[axis] -= shape[axis];
    rest.count[axis] = shape[axis];
    if (!cut.all().empty()) rewrites.emplace_back(cut, SourceValues::EmptySource::fill, jobs);
  }
}

// An N5 block's header has its extents, but not every reader follows it. So this plans to rewrite
// the blocks in which the array's edge moves.
void plan_edge_rewrites(const ArrayRegion& resized, const Dims& old_shape, JobGroup& jobs,
                        std::list<PlannedRewrite>& rewrites) {
  const Grid& grid = resized.grid;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    ArrayRegion edge = resized;
    edge.count =
        each_axis(grid.rank(), [&](int a) { return std::min(old_shape[a], grid.shape[a]); });
    edge.window.start[axis] = std::exchange(edge.count[axis], 1);
    if (old_shape[axis] != grid.shape[axis] && edge.window.start[axis] % grid.chunks[axis] != 0 &&
        !edge.all().empty()) {
      rewrites.emplace_back(edge, SourceValues::EmptySource::unchanged, jobs);
    }
  }
}

Metadata with_shape(Metadata metadata, const Shape& shape) {
  metadata.grid = metadata.grid.with_shape(shape);
  return metadata;
}

// All the planned writes that a change of shape needs.
class ResizePlan {
 public:
  ResizePlan(Store& store, Metadata old, const Shape& shape, JobGroup& jobs)
      : old_(std::move(old)), resized_(with_shape(old_, shape)) {
    plan_erasing({store, old_}, shape, jobs, rewrites_);
    erases_ = !rewrites_.empty();
    if (header_size(old_) > 0)
      plan_edge_rewrites({store, resized_}, old_.grid.shape, jobs, rewrites_);
  }

  bool erases() const { return erases_; }
  void run() {
    for (PlannedRewrite& rewrite : rewrites_) rewrite.writer.run("resizing");
  }

 private:
  const Metadata old_;
  const Metadata resized_;
  std::list<PlannedRewrite> rewrites_;
  bool erases_ = false;
};

// Holds the claim that makes resizes take turns, and reads and writes the record of an unfinished
// shrink. docs/internals.md has the record's format.
class ResizeRecord {
 public:
  // Waits for any other resize.
  ResizeRecord(Store& store, Call& call) : store_(store), call_(call) {
    while (!(claim_ = store.claim(kResizeFolder, call))) call.sleep(kResizeClaimInterval);
  }
  ResizeRecord(const ResizeRecord&) = delete;
  ResizeRecord& operator=(const ResizeRecord&) = delete;
  ~ResizeRecord() {
    if (store_.remote()) return;
    try {
      Call cleanup(kResizeCleanupTimeout);
      store_.erase_folder(kResizeFolder, [](std::string_view /*key*/) { return true; }, cleanup);
    } catch (...) {  // NOLINT(bugprone-empty-catch): an empty folder does no harm.
    }
  }

  void write(const Dims& shape, bool sync) {
    const Json json = {{"headrace_resize", kResizeVersion},
                       {"shape", shape.to_shape()},
                       {"owner", fmt::format("{:016x}", os::random_number())}};
    static_cast<void>(write_document(store_, kResizeKey, dump_json(json) + "\n", Expect::anything(),
                                     {.staging = kResizeFolder, .durable = sync}, call_));
  }

  void remove(bool sync) {
    const std::string key = kResizeKey;
    remove_document(store_, key, call_);
    if (sync) store_.sync_keys({&key, 1});
  }

  // If there is a record, erases what that resize has left beyond the stored shape, and removes it.
  void finish(const Metadata& stored, JobGroup& jobs) {
    const Document record = read_unless_removed(store_, kResizeKey, call_);
    if (!record) return;
    const Shape shape = stored.grid.shape.to_shape();
    // With sync off, a power cut can leave it empty.
    Shape earlier = record.text.empty() ? shape : parse(record.text, stored);
    std::ranges::transform(earlier, shape, earlier.begin(), std::ranges::max);
    ResizePlan(store_, with_shape(stored, earlier), shape, jobs).run();
    remove(jobs.limits().sync());
  }

 private:
  Shape parse(const std::string& text, const Metadata& stored) const {
    try {
      const Json json = parse_json(text);
      if (as_integer(member(json, "headrace_resize"), "headrace_resize") != kResizeVersion)
        fail(ErrorKind::unsupported, "was written by a later headrace. Upgrade to go on.");
      Shape shape = parse_extents(member(json, "shape"), "shape");
      if (std::ssize(shape) != stored.grid.rank()) fail(ErrorKind::damaged, "has a wrong shape");
      check_shape(shape, stored.type.size);
      return shape;
    } catch (const Error& error) {
      rethrow_with_name(store_.name(kResizeKey), error);
    }
  }

  Store& store_;
  Call& call_;
  std::unique_ptr<Claim> claim_;
};

}  // namespace

void resize_array(Store& store, const Shape& shape, JobGroup& jobs,
                  FunctionRef<void(const Metadata&)> on_stored) {
  ResizeRecord record(store, jobs.call());
  // Another handle may have grown the array.
  const Metadata old = require_array(store, jobs.call());
  record.finish(old, jobs);
  ResizePlan resize_plan(store, old, shape, jobs);
  if (resize_plan.erases()) record.write(old.grid.shape, jobs.limits().sync());
  // The shape comes first, so that a crash in between leaves hidden values rather than holes. But
  // some stores take no change beyond the shape, and show nothing of a crash.
  const bool erases_first = store.traits().needs_metadata_first;
  if (erases_first) resize_plan.run();
  on_stored(update_stored_shape(store, old, shape, jobs.limits().sync(), jobs.call()));
  if (!erases_first) resize_plan.run();
  if (resize_plan.erases()) record.remove(jobs.limits().sync());
}

Metadata grow_array(Store& store, const Shape& known, int axis, std::int64_t count,
                    JobGroup& jobs) {
  ResizeRecord record(store, jobs.call());
  const Metadata old = require_array(store, jobs.call());
  record.finish(old, jobs);
  Shape before = known;
  const auto extend = [&](Shape& shape) {
    if (shape.size() == known.size()) before[axis] = shape[axis];
    if (shape != before)
      fail(ErrorKind::changed, "has been resized since it was opened. Open it again.");
    shape[axis] += std::min(count, INT64_MAX - shape[axis]);
    check_shape(shape, old.type.size);
  };
  Metadata grown = update_stored_shape(store, old, extend, jobs.limits().sync(), jobs.call());
  ResizePlan(store, with_shape(old, before), grown.grid.shape.to_shape(), jobs).run();
  return grown;
}

bool allow_values_up_to(Store& store, const Dims& shape, bool sync, Call& call) {
  const bool had_record = static_cast<bool>(read_unless_removed(store, kResizeKey, call));
  if (!had_record) ResizeRecord(store, call).write(shape, sync);
  return had_record;
}

void finish_resize(Store& store, const Metadata& metadata, Call& call) {
  if (!read_unless_removed(store, kResizeKey, call)) return;
  JobGroup jobs(call, "resize", store.folder().value_or(""));
  ResizeRecord(store, call).finish(metadata, jobs);
}

}  // namespace headrace
