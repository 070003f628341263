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

// The rewriting of one box, planned.
struct Rewrite {
  Rewrite(const Region& box, SourceValues::Blank blank, JobGroup& jobs)
      : region(box), origin(region, blank), transfer(origin, region, false, jobs) {}

  Region region;
  SourceValues origin;
  WriteJob transfer;
};

// Erases what lies outside `shape`, one axis after another.
void plan_erasing(Region rest, const Shape& shape, JobGroup& jobs, std::list<Rewrite>& rewrites) {
  for (int axis = 0; axis < rest.grid.rank(); ++axis) {
    if (shape[axis] >= rest.count[axis]) continue;
    Region cut = rest;
    cut.window.start[axis] = shape[axis];
    cut.count[axis] -= shape[axis];
    rest.count[axis] = shape[axis];
    if (!cut.all().empty()) rewrites.emplace_back(cut, SourceValues::Blank::fill, jobs);
  }
}

// Not every reader goes by a block's header, so the blocks in which an edge moves are cut anew.
void plan_recutting(const Region& resized, const Dims& old_shape, JobGroup& jobs,
                    std::list<Rewrite>& rewrites) {
  const Grid& grid = resized.grid;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    Region edge = resized;
    edge.count =
        each_axis(grid.rank(), [&](int a) { return std::min(old_shape[a], grid.shape[a]); });
    edge.window.start[axis] = std::exchange(edge.count[axis], 1);
    if (old_shape[axis] != grid.shape[axis] && edge.window.start[axis] % grid.chunks[axis] != 0 &&
        !edge.all().empty()) {
      rewrites.emplace_back(edge, SourceValues::Blank::unchanged, jobs);
    }
  }
}

Metadata with_shape(Metadata metadata, const Shape& shape) {
  metadata.grid = metadata.grid.with_shape(shape);
  return metadata;
}

// What a change of shape does to the chunks, planned.
class Reshaping {
 public:
  Reshaping(Store& store, Metadata old, const Shape& shape, JobGroup& jobs)
      : old_(std::move(old)), resized_(with_shape(old_, shape)) {
    plan_erasing({store, old_}, shape, jobs, rewrites_);
    erases_ = !rewrites_.empty();
    if (header_size(old_) > 0) plan_recutting({store, resized_}, old_.grid.shape, jobs, rewrites_);
  }

  bool erases() const { return erases_; }
  void run() {
    for (Rewrite& rewrite : rewrites_) rewrite.transfer.run("resizing");
  }

 private:
  const Metadata old_;
  const Metadata resized_;
  std::list<Rewrite> rewrites_;
  bool erases_ = false;
};

// From before a smaller shape is stored until all beyond it is erased, a record has the old shape.
// docs/internals.md has its format.
class ResizeRecord {
 public:
  // Waits for any other resize.
  ResizeRecord(Store& store, Call& call) : store_(store), call_(call) {
    while (!(claim_ = store.claim(kResizeFolder, call))) call.sleep(std::chrono::milliseconds(5));
  }
  ResizeRecord(const ResizeRecord&) = delete;
  ResizeRecord& operator=(const ResizeRecord&) = delete;
  ~ResizeRecord() {
    if (store_.remote()) return;
    try {
      Call last(std::chrono::milliseconds(400));
      store_.erase_folder(kResizeFolder, [](std::string_view /*key*/) { return true; }, last);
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

  // Erases what an earlier resize has left beyond the shape that is stored now.
  void finish(const Metadata& stored, JobGroup& jobs) {
    const Document record = read_unless_removed(store_, kResizeKey, call_);
    if (!record) return;
    const Shape shape = stored.grid.shape.to_shape();
    // With sync off, a power cut can leave it empty.
    Shape earlier = record.text.empty() ? shape : parse(record.text, stored);
    std::ranges::transform(earlier, shape, earlier.begin(), std::ranges::max);
    Reshaping(store_, with_shape(stored, earlier), shape, jobs).run();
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
      fail_about(store_.name(kResizeKey), error);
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
  Reshaping reshaping(store, old, shape, jobs);
  if (reshaping.erases()) record.write(old.grid.shape, jobs.limits().sync());
  // The shape comes first, so that a crash in between leaves hidden values rather than holes.
  on_stored(store_shape(store, old, shape, jobs.limits().sync(), jobs.call()));
  reshaping.run();
  if (reshaping.erases()) record.remove(jobs.limits().sync());
}

void finish_resize(Store& store, const Metadata& metadata, Call& call) {
  if (!read_unless_removed(store, kResizeKey, call)) return;
  JobGroup jobs(call, "resize", store.folder().value_or(""));
  ResizeRecord(store, call).finish(metadata, jobs);
}

}  // namespace headrace
