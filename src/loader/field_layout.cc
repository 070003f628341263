#include "loader/field_layout.h"

#include <cmath>
#include <limits>

#include "format/contiguous.h"
#include "headrace/text.h"
#include "kernel/convert_numbers.h"
#include "kernel/values.h"

namespace headrace::loading {
namespace {

// Data without chunks is treated as if it had chunks of this size. The order of a windowed shuffle
// depends on it, so it must never change.
constexpr std::size_t kUnchunkedRunSize = 1 * kMiB;

// Resolves negative axes, which count from the end. Returns nothing if an axis is repeated or out
// of range.
std::optional<Shape> distinct_axes(Shape axes, std::int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (*axis < 0) *axis += rank;
    if (*axis < 0 || *axis >= rank || std::find(axes.begin(), axis, *axis) != axis) return {};
  }
  return axes;
}

void require_single_precision(const LoaderField& field) {
  using Range = std::numeric_limits<float>;
  const auto too_large = [](double number) { return std::abs(number) > Range::max(); };
  const auto out_of_range = [&](double factor) {
    return too_large(factor) || (factor != 0 && std::abs(factor) < Range::min());
  };
  if (out_of_range(field.scale) || std::ranges::any_of(field.mean, too_large) ||
      std::ranges::any_of(field.deviation, out_of_range)) {
    fail(ErrorKind::invalid_argument,
         "the field '{}' has a scale, a mean or a deviation beyond float32. Make it float64.",
         field.name);
  }
}

DataType converted_type(const LoaderField& field, const DataType& stored) {
  const bool computes = field.scale != 1 || !field.mean.empty() || !field.deviation.empty();
  const DataType default_type = computes && !is_floating(stored) ? DataType::parse("f4") : stored;
  DataType type = field.type.value_or(default_type);
  if (type != stored && !(is_real_number(stored) && is_real_number(type))) {
    fail(ErrorKind::invalid_argument,
         "the field '{}' cannot turn {} into {}: only real numbers are converted", field.name,
         stored.name(), type.name());
  }
  if (computes && !is_floating(type)) {
    fail(ErrorKind::invalid_argument,
         "the field '{}' has a scale, a mean or a deviation, so it needs a floating type, not {}",
         field.name, type.name());
  }
  if (type.size < sizeof(double)) require_single_precision(field);
  return type;
}

int find_channel_axis(const LoaderField& field, const Shape& shape) {
  const auto channels = std::max(std::ssize(field.mean), std::ssize(field.deviation));
  if (field.channel_axis) {
    const auto axis = distinct_axes({*field.channel_axis}, std::ssize(shape));
    if (axis && (channels <= 1 || shape[axis->front()] == channels)) {
      return static_cast<int>(axis->front());
    }
    fail(ErrorKind::invalid_argument,
         "the field '{}' gives samples of shape {}, which have no axis {} of {} channels",
         field.name, format_shape(shape), *field.channel_axis, channels);
  }
  if (channels <= 1) return 0;
  const auto matches = std::ranges::count(shape, channels);
  if (matches == 1) return static_cast<int>(std::ranges::find(shape, channels) - shape.begin());
  fail(
      ErrorKind::invalid_argument,
      "the field '{}' has a mean or a deviation for {} channels, and its samples have shape {}. {}",
      field.name, channels, format_shape(shape),
      matches == 0 ? "Give one for each channel." : "Choose the axis with channel_axis.");
}

}  // namespace

ArrayRegion FieldArray::region() const {
  ArrayRegion region(*store, metadata);
  if (region.count.rank() == 0) region.insert_axis(0);
  return region;
}

FieldLayout::FieldLayout(const LoaderField& field, const LoaderOptions& options,
                         std::vector<FieldArray> arrays)
    : arrays_(std::move(arrays)),
      sample_rank_(*options.sample_ndim),
      edge_(options.edge),
      axes_(c_order(sample_rank_)),
      strides_(sample_rank_, 1),
      extents_(arrays_.front().metadata.grid.shape) {
  const FieldArray& first = arrays_.front();
  const Shape shape = extents_.to_shape();
  if (extents_.rank() < sample_rank_) {
    fail(ErrorKind::invalid_argument, "{}: has shape {}, too few axes for sample_ndim={}",
         first.store->name(), format_shape(shape), sample_rank_);
  }
  std::fill_n(extents_.begin(), sample_rank_, 1);
  place_patches(field, options);
  description_.stored_type = first.metadata.type;
  description_.stored_shape = {extents_.begin() + sample_rank_, extents_.end()};
  if (extents_.rank() == 0) extents_.push_back(1);
  if (std::ranges::count(extents_, 0) > 0) {
    fail(ErrorKind::invalid_argument, "{}: has shape {}, so its samples hold no values",
         first.store->name(), format_shape(shape));
  }
  check(0);
  // An empty array may have extents so large that the size of a sample overflows.
  check_shape(description_.stored_shape, std::max(stored_type().size, sizeof(double)));
  describe(field);
}

void FieldLayout::place_patches(const LoaderField& field, const LoaderOptions& options) {
  const std::int64_t rank = std::ssize(options.patch);
  const std::int64_t others = extents_.rank() - sample_rank_;
  Shape last_axes;
  for (std::int64_t axis = -rank; axis < 0 && others > 0; ++axis) last_axes.push_back(axis);
  const auto along = distinct_axes(field.patch_axes.value_or(last_axes), others);
  if (!along || (!along->empty() && std::ssize(*along) != rank)) {
    fail(ErrorKind::invalid_argument,
         "{}: has shape {}, and with sample_ndim={} no patch {} lies along its axes {}. Check "
         "those and the field's patch_axes.",
         arrays_.front().store->name(),
         format_shape(arrays_.front().metadata.grid.shape.to_shape()), sample_rank_,
         format_shape(options.patch), format_shape(field.patch_axes.value_or(last_axes)));
  }
  for (std::int64_t i = 0; i < rank; ++i) {
    const auto axis = static_cast<int>(along->empty() ? -1 : sample_rank_ + (*along)[i]);
    axes_.push_back(axis);
    strides_.push_back(options.stride[i]);
    if (axis >= 0) extents_[axis] = options.patch[i];
  }
}

void FieldLayout::describe(const LoaderField& field) {
  const Dims stored(description_.stored_shape);
  const auto axes =
      distinct_axes(field.axes.value_or(c_order(stored.rank()).to_shape()), stored.rank());
  if (!axes || std::ssize(*axes) != stored.rank()) {
    fail(ErrorKind::invalid_argument,
         "the field '{}' has samples of shape {}, and {} is not an order of their axes", field.name,
         format_shape(description_.stored_shape), format_shape(*field.axes));
  }
  description_.axes = *axes;
  for (const std::int64_t axis : *axes)
    description_.shape.push_back(description_.stored_shape[axis]);
  description_.type = converted_type(field, stored_type());
  description_.channel_axis = find_channel_axis(field, description_.shape);
  converter_.emplace(SampleConversion{stored, Dims(*axes), stored_type(), description_.type,
                                      field.scale, field.mean, field.deviation,
                                      description_.channel_axis});
}

Dims FieldLayout::check(std::size_t store) const {
  const Store* const where = arrays_[store].store.get();
  const Metadata& metadata = arrays_[store].metadata;
  const FieldArray& first = arrays_.front();
  const Dims& shape = metadata.grid.shape;
  if (metadata.type != first.metadata.type) {
    fail(ErrorKind::invalid_argument, "{}: holds {}, but {} holds {}. All stores need one type.",
         where->name(), metadata.type.name(), first.store->name(), first.metadata.type.name());
  }
  bool same_shape = shape.rank() == first.metadata.grid.shape.rank();
  for (int axis = sample_rank_; same_shape && axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes_, axis) == 0) {
      same_shape = shape[axis] == extents_[axis];
    } else if (shape[axis] < extents_[axis] && edge_ == Edge::drop) {
      fail(ErrorKind::invalid_argument,
           "{}: has shape {}, whose axis {} is too short for a patch of {}. Use edge=\"pad\", a "
           "smaller patch, or other patch_axes.",
           where->name(), format_shape(shape.to_shape()), axis, extents_[axis]);
    }
  }
  if (!same_shape) {
    fail(ErrorKind::invalid_argument,
         "{}: has shape {}, but {} has {}. All stores need samples of one shape.", where->name(),
         format_shape(shape.to_shape()), first.store->name(),
         format_shape(first.metadata.grid.shape.to_shape()));
  }
  return each_axis(axes_.rank(),
                   [&](int i) { return axes_[i] < 0 ? -1 : shape[static_cast<int>(axes_[i])]; });
}

Box FieldLayout::box(std::size_t store, const Dims& position) const {
  const Dims& shape = arrays_[store].metadata.grid.shape;
  Box box = Box::of(extents_);
  for (int i = 0; i < axes_.rank(); ++i) {
    const auto axis = static_cast<int>(axes_[i]);
    if (axis < 0) continue;
    std::int64_t start = position[i] * strides_[i];
    if (edge_ == Edge::shift)
      start = std::max<std::int64_t>(std::min(start, shape[axis] - extents_[axis]), 0);
    box.lo[axis] = start;
    box.hi[axis] = start + std::min(extents_[axis], shape[axis] - start);
  }
  return box;
}

Dims FieldLayout::sample_strides(bool transposed) const {
  Dims order = c_order(extents_.rank());
  for (int i = 0; transposed && i < std::ssize(description_.axes); ++i)
    order[sample_rank_ + i] = sample_rank_ + description_.axes[i];
  return dense_strides(extents_, order, static_cast<std::int64_t>(stored_type().size));
}

void FieldLayout::pad(std::byte* sample, const Dims& strides, std::size_t store,
                      const Dims& filled) const {
  const Values fill = repeated(arrays_[store].metadata.fill.value().data(), extents_.rank());
  // Each axis has one slab beyond `filled`, which leaves out the slabs of the axes before it.
  Dims slab = extents_;
  for (int axis = 0; axis < slab.rank(); ++axis) {
    slab[axis] = extents_[axis] - filled[axis];
    if (slab[axis] > 0) {
      copy_values({.planes = {sample}, .offset = filled[axis] * strides[axis], .strides = strides},
                  fill, slab, stored_type());
    }
    slab[axis] = filled[axis];
  }
}

Dims FieldLayout::samples_in_chunk(std::size_t store) const {
  const Metadata& metadata = arrays_[store].metadata;
  Dims chunks = metadata.grid.chunks;
  if (!metadata.has_native_chunks && metadata.codecs.codecs().empty()) {
    const Shape run = band_shape(metadata.grid.shape.to_shape(), metadata.order, metadata.type.size,
                                 kUnchunkedRunSize);
    for (int axis = 0; axis < chunks.rank(); ++axis)
      chunks[axis] = std::min(chunks[axis], run[axis]);
  }
  return each_axis(axes_.rank(), [&](int i) {
    return axes_[i] < 0 ? INT64_MAX : chunks[static_cast<int>(axes_[i])] / strides_[i];
  });
}

}  // namespace headrace::loading
