#include "ops/dataset/lot_copy.h"

#include "ops/array_state.h"

namespace headrace {
namespace {

Shape corner_of(const Lot& lot, const std::optional<Shape>& at) {
  Shape corner = lot.box.lo.to_shape();
  for (std::size_t axis = 0; at && axis < corner.size(); ++axis) corner[axis] += (*at)[axis];
  return corner;
}

Selected narrowed(Selected whole, const Box& box) {
  int own = 0;
  for (const int axis : whole.kept_axes()) {
    whole.region.window.start[axis] = whole.region.window.position(axis, box.lo[own]);
    whole.region.count[axis] = box.extent(own++);
  }
  return whole;
}

View narrowed(const View& whole, const Box& box) {
  Selection slices;
  for (int axis = 0; axis < box.rank(); ++axis)
    slices.emplace_back(Slice{box.lo[axis], box.hi[axis]});
  return select(whole, slices);
}

std::int64_t objects_in(const Region& region) {
  return region.window.count_cells(region.all(), region.grid.shards);
}

}  // namespace

Metadata rooted_metadata(const NewArray& array) {
  Metadata metadata = *array.metadata;
  if (!array.path.empty()) metadata.keys.folder = array.path + '/';
  return metadata;
}

LotCopy::LotCopy(const Site& site, const Lot& lot)
    : site_(site),
      lot_(lot),
      metadata_(rooted_metadata(site.blueprint.arrays[lot.array])),
      target_(Region(site.store, metadata_), corner_of(lot, site.options.at),
              lot.box.shape().to_shape()) {
  const NewArray& array = site.blueprint.arrays[lot.array];
  if (lot.round > 0) {
    source_ = target_;
  } else if (const auto* stored = std::get_if<Array>(&array.source)) {
    source_ = narrowed(Selected(stored->state().region(), array.select), lot.box);
    align(*source_, target_);
  }
  if (const Halving* halving = next_halving(site.blueprint, lot.array)) add_next_level(*halving);
}

void LotCopy::add_next_level(const Halving& halving) {
  next_metadata_ = rooted_metadata(site_.blueprint.arrays[lot_.array + 1]);
  Selected& next =
      next_.emplace(Region(site_.store, *next_metadata_), halving.halved(lot_.box.lo).to_shape(),
                    halving.halved(lot_.box.shape()).to_shape());
  for (int axis = 0; axis < std::ssize(target_.dropped); ++axis) {
    if (target_.dropped[axis]) next.region.insert_axis(axis);
  }
  halving_ = {target_.region.with_job_axes(halving.factors, 1), halving.rule};
}

std::int64_t LotCopy::own_objects() const {
  return lot_.round > 0 ? 0 : objects_in(target_.region);
}

std::int64_t LotCopy::objects() const {
  return own_objects() + (next_ ? objects_in(next_->region) : 0);
}

std::optional<std::int64_t> LotCopy::count_stored(const IdSet& done,
                                                  std::int64_t first_ordinal) const {
  Call& call = site_.ration.call();
  const auto own =
      lot_.round > 0 ? 0 : headrace::count_stored(target_.region, done, first_ordinal, call);
  if (!own || !next_) return own;
  const auto next =
      headrace::count_stored(next_->region, done, first_ordinal + own_objects(), call);
  return next ? std::optional(*own + *next) : std::nullopt;
}

const Origin& LotCopy::origin(Survey found) {
  if (origin_) return *origin_;
  if (!source_) {
    const NewArray& array = site_.blueprint.arrays[lot_.array];
    const View view = narrowed(select(std::get<View>(array.source), array.select), lot_.box);
    return origin_.emplace(values_of(view, target_), target_.region);
  }
  // A look at a chunk would cost a small array more than a better plan could save.
  if (site_.ration.is_small(bytes()) && !metadata_.type.variable()) {
    found.listed = true;
    found.first_object.reset();
  }
  return origin_.emplace(source_->region, std::move(found), site_.ration.call());
}

Transfer& LotCopy::transfer(Survey found, const Ledger& ledger) {
  const auto aim = [&](const Region& region, std::int64_t first) {
    return Target{.region = region,
                  .fresh = !site_.options.at,
                  .journal = ledger.journal,
                  .committer = ledger.committer,
                  .first_ordinal = first};
  };
  Target target = aim(target_.region, ledger.first_ordinal);
  target.runs_alone = !site_.ration.is_small(bytes());
  target.written = lot_.round > 0;
  if (next_) {
    target.coarser =
        &next_target_.emplace(aim(next_->region, ledger.first_ordinal + own_objects()));
    target.halving = halving_;
  }
  return transfer_.emplace(origin(std::move(found)), std::move(target), site_.ration);
}

Comparison LotCopy::comparison(Survey found) {
  return {origin(std::move(found)), target_, site_.ration};
}

}  // namespace headrace
