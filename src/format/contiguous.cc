#include "format/contiguous.h"

namespace headrace {
namespace {

// Larger bands have less overhead for each byte, and smaller ones give more parallelism.
constexpr std::size_t kBandSize = 4 * kMiB;

class ContiguousLocator final : public Locator {
 public:
  ContiguousLocator(PinnedFile file, Contiguous where, Metadata metadata)
      : file_(std::move(file)), where_(std::move(where)), metadata_(std::move(metadata)) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    ByteRange range = band_range(metadata_, number);
    // In floating point first, because a damaged header could make the sum wrap.
    double start = static_cast<double>(where_.offset) + static_cast<double>(range.offset);
    if (where_.stride) {
      const Grid& grid = metadata_.grid;
      const std::uint64_t bytes_per_index = grid.shape.product() /
                                            grid.shape[static_cast<int>(metadata_.order[0])] *
                                            metadata_.type.size;
      const std::uint64_t index = range.offset / bytes_per_index;
      start += static_cast<double>(index) * static_cast<double>(*where_.stride);
      range.offset = index * *where_.stride + range.offset % bytes_per_index;
    }
    range.offset = start < 0x1p63 ? where_.offset + range.offset : UINT64_MAX;
    StoredObject stored = {.object = file_.slice(range, options, call)};
    if (range.size < metadata_.codecs.size()) {
      stored.extents = metadata_.grid.extents_within(number);
      stored.codecs.emplace(where_.codecs, range.size);
    }
    return stored;
  }

  void list(Visitor visit, Call& call) const override {
    for (std::int64_t number = 0; number < metadata_.grid.objects_along.product(); ++number) {
      if (number % 4096 == 0) call.check();
      const ByteRange range = band_range(metadata_, number);
      // slice() throws here, which ends the loop if the header claims far more than the file holds.
      if (range.offset > file_.size()) file_.slice(range, {}, call);
      visit(number, range.size);
    }
  }

  std::string version(Call& call) const override { return file_.checked_version(call); }

 private:
  PinnedFile file_;
  Contiguous where_;
  Metadata metadata_;
};

}  // namespace

Shape band_shape(const Shape& shape, const Dims& order, std::size_t value_size, std::size_t size) {
  Shape band(shape.size(), 1);
  auto values_left = static_cast<std::int64_t>(std::max<std::size_t>(size / value_size, 1));
  for (int i = order.rank() - 1; i >= 0; --i) {
    const std::int64_t extent = std::max<std::int64_t>(shape[order[i]], 1);
    if (extent > values_left) {
      band[order[i]] =
          static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(values_left)));
      break;
    }
    band[order[i]] = extent;
    values_left /= extent;
  }
  return band;
}

ByteRange band_range(const Metadata& metadata, std::int64_t number) {
  const Grid& grid = metadata.grid;
  const Dims position = unravel(number, grid.objects_along);
  const Dims corner = each_axis(grid.rank(), [&](int a) { return position[a] * grid.chunks[a]; });
  const std::uint64_t size = metadata.type.size;
  return {dot(corner, dense_strides(grid.shape, metadata.order)) * size,
          grid.extents_within(number).product() * size};
}

void lay_out_contiguous(const PinnedFile& file, const Shape& shape, const Contiguous& where,
                        Metadata& metadata) {
  const std::size_t size = metadata.type.size;
  check_shape(shape, size);
  Shape band = band_shape(shape, metadata.order, size, kBandSize);
  if (where.stride) band[metadata.order[0]] = 1;
  metadata.grid = Grid(shape, band, band, metadata.order, metadata.order, size);
  metadata.codecs = Chain(where.codecs, metadata.grid.chunks.product() * size);
  metadata.has_native_chunks = false;
  metadata.locator = std::make_shared<ContiguousLocator>(file, where, metadata);
}

}  // namespace headrace
