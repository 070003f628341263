#include "copy/runnable_task.h"

#include "node/array_state.h"

namespace headrace::copying {
namespace {

Shape corner_of(const Task& task, const Shape& at) {
  Shape corner = task.box.lo.to_shape();
  for (std::size_t axis = 0; axis < at.size(); ++axis) corner[axis] += at[axis];
  return corner;
}

// Returns the part of `whole` that `box` covers. `box` has only the axes that the selection keeps.
SelectedRegion narrowed(SelectedRegion whole, const Box& box) {
  int box_axis = 0;
  for (const int axis : whole.kept_axes()) {
    whole.region.window.start[axis] = whole.region.window.position(axis, box.lo[box_axis]);
    whole.region.count[axis] = box.extent(box_axis);
    ++box_axis;
  }
  return whole;
}

View narrowed(const View& whole, const Box& box) {
  Selection slices;
  for (int axis = 0; axis < box.rank(); ++axis)
    slices.emplace_back(Slice{box.lo[axis], box.hi[axis]});
  return select(whole, slices);
}

std::int64_t objects_in(const ArrayRegion& region) {
  return region.window.count_cells(region.all(), region.grid.shards);
}

}  // namespace

std::shared_ptr<const Metadata> rooted_metadata(const NewArray& array) {
  if (array.path.empty()) return array.metadata;
  auto metadata = std::make_shared<Metadata>(*array.metadata);
  metadata->keys.folder = array.path + '/';
  return metadata;
}

RunnableTask::RunnableTask(Context& context, const Task& task)
    : context_(context),
      task_(task),
      metadata_(rooted_metadata(context.spec().arrays[task.array])),
      target_(ArrayRegion(context.store(), *metadata_),
              corner_of(task, context.spec().arrays[task.array].at), task.box.shape().to_shape()) {
  const NewArray& array = context.spec().arrays[task.array];
  target_.region.evicts = context.jobs().limits().sync();
  if (task.round > 0) {
    source_ = target_;
  } else if (const auto* stored = std::get_if<Array>(&array.source)) {
    source_ = narrowed(SelectedRegion(stored->state().region(), array.select), task.box);
    align(*source_, target_);
  }
  if (const Halving* halving = next_halving(context.spec(), task.array)) {
    add_next_level(*halving);
  }
}

void RunnableTask::add_next_level(const Halving& halving) {
  next_metadata_ = rooted_metadata(context_.spec().arrays[task_.array + 1]);
  SelectedRegion& next = next_.emplace(ArrayRegion(context_.store(), *next_metadata_),
                                       halving.halved(task_.box.lo).to_shape(),
                                       halving.halved(task_.box.shape()).to_shape());
  for (int axis = 0; axis < std::ssize(target_.dropped); ++axis) {
    if (target_.dropped[axis]) next.region.insert_axis(axis);
  }
  halving_ = halving;
  halving_.factors = target_.region.with_job_axes(halving.factors, 1);
}

SourceFillValue RunnableTask::source_fill() const {
  if (!source_) return {metadata_->fill};
  const Metadata& stored = *source_->region.metadata;
  return {stored.fill, stored.fill_stated};
}

std::int64_t RunnableTask::own_objects() const {
  return task_.written ? 0 : objects_in(engine_target().region);
}

std::int64_t RunnableTask::objects() const {
  return own_objects() + (next_ ? objects_in(next_->region) : 0);
}

std::optional<std::int64_t> RunnableTask::count_stored(const IdSet& done,
                                                       std::int64_t first_ordinal) const {
  Call& call = context_.call();
  const auto own =
      task_.written ? 0 : headrace::count_stored(target_.region, done, first_ordinal, call);
  if (!own || !next_) return own;
  const auto next =
      headrace::count_stored(next_->region, done, first_ordinal + own_objects(), call);
  return next ? std::optional(*own + *next) : std::nullopt;
}

const SourceValues& RunnableTask::source_values(const ObjectListing& listing) {
  if (source_values_) return *source_values_;
  if (!source_) {
    const NewArray& array = context_.spec().arrays[task_.array];
    const View view = narrowed(select(std::get<View>(array.source), array.select), task_.box);
    return source_values_.emplace(values_of(view, target_), target_.region);
  }
  ObjectListing found = listing;
  // For one of many small arrays, probing a source chunk would cost more than a better plan could
  // save. A listing without a first object leaves the planner nothing to probe.
  if (context_.jobs().sharing().is_small(bytes()) && !metadata_->type.variable()) {
    found.listed = true;
    found.first_object.reset();
  }
  return source_values_.emplace(source_->region, std::move(found), context_.call());
}

WriteJob& RunnableTask::plan_write(const ObjectListing& listing, const CommitterAndJournal& route) {
  if (write_job_) return *write_job_;
  const auto routed = [&](const ArrayRegion& region, std::int64_t first_ordinal) {
    WriteTarget target = context_.sink().target(region);
    target.journal = route.journal;
    target.committer = route.committer;
    target.first_ordinal = first_ordinal;
    return target;
  };
  WriteTarget target = routed(target_.region, route.first_ordinal);
  target.runs_alone = !context_.jobs().sharing().is_small(bytes());
  target.written = task_.written;
  if (next_) {
    target.coarser =
        &next_target_.emplace(routed(next_->region, route.first_ordinal + own_objects()));
    target.halving = halving_;
  }
  return write_job_.emplace(source_values(listing), std::move(target), context_.jobs(),
                            context_.sink().needs().memory);
}

CompareJob& RunnableTask::plan_comparison(const ObjectListing& listing) {
  if (compare_job_) return *compare_job_;
  return compare_job_.emplace(source_values(listing), target_, context_.jobs());
}

void RunnableTask::read_target_through(std::shared_ptr<const Locator> locator) {
  // Only a single-array copy gets here. Its metadata is shared with the spec, so references to the
  // old metadata stay valid.
  auto readable = std::make_shared<Metadata>(*metadata_);
  readable->locator = std::move(locator);
  metadata_ = std::move(readable);
  target_.region.metadata = metadata_.get();
}

}  // namespace headrace::copying
