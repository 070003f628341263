#include "engine/target/band_sink.h"

#include "engine/target/chunk_writer.h"
#include "format/contiguous.h"

namespace headrace {
namespace {

// Small bands leave the planner free to shape its tiles after the source's chunks.
constexpr std::size_t kBandSize = 512 * kKiB;

// In values, for each of the job's axes.
Dims file_strides(const ArrayRegion& target) {
  const Metadata& file = *target.metadata;
  return target.with_job_axes(dense_strides(file.grid.shape, file.order), 0);
}

Dims stepped_strides(const ArrayRegion& target) {
  const Dims dense = file_strides(target);
  return each_axis(dense.rank(), [&](int axis) { return dense[axis] * target.window.step[axis]; });
}

Metadata band_metadata(const ArrayRegion& target, const Dims& order, const SourceFillValue& source,
                       bool skips_zeros) {
  const Metadata& file = *target.metadata;
  const Shape shape = target.count.to_shape();
  const Shape band = band_shape(shape, order, file.type.size, kBandSize);
  Metadata metadata;
  metadata.type = file.type;
  metadata.grid = Grid(shape, band, band, order, order, file.type.size);
  metadata.order = order;
  metadata.swapped = file.swapped;
  metadata.codecs = Chain({}, metadata.grid.chunks.product() * file.type.size);
  metadata.fill = Fill({}, file.type);
  metadata.fill_stated = skips_zeros;
  // The engine writes every chunk only where the fill is not stated, and is not the source's.
  if (!skips_zeros && metadata.fill == source.fill) {
    metadata.fill = Fill(std::vector(file.type.size, std::byte{1}), file.type);
  }
  return metadata;
}

}  // namespace

BandSink::BandSink(const ArrayRegion& target, const SourceFillValue& source, bool skips_zeros)
    : first_(dot(target.window.start, file_strides(target))),
      strides_(stepped_strides(target)),
      metadata_(band_metadata(target, slowest_first(strides_), source, skips_zeros)),
      region_(*target.store, metadata_) {}

void BandWriter::add(std::span<const Chunk> chunks, Bytes encoded) {
  if (encoded.empty()) return;
  const ArrayRegion& bands = sink_.region();
  HEADRACE_ASSERT(chunks.size() == 1 && encoded.size() == bands.metadata->codecs.size());
  // The last band along an axis is padded at its end.
  const Box box = bands.in_object(band_);
  size_ = box.volume() * bands.metadata->type.size;
  sink_.write(box, encoded.first(size_), call_);
}

}  // namespace headrace
