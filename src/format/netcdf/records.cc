#include "format/netcdf/records.h"

#include "format/hdf5/decoder.h"

namespace headrace::netcdf {
namespace {

// For longer records, a read for each record costs less than reading the other variables' bytes in
// between.
constexpr std::uint64_t kLongestShortRecord = 32 * kKiB;
// The stored size of a run of short records that is read as one chunk. It trades requests against
// memory.
constexpr std::uint64_t kRunSize = 1 * kMiB;

// Extracts one variable's parts from a run of records.
class Parts final : public Decoder {
 public:
  Parts(std::size_t part_size, std::size_t record_size)
      : Decoder("none"), part_size_(part_size), record_size_(record_size) {}

  std::size_t max_encoded(std::size_t size) const override {
    return (size / part_size_ - 1) * record_size_ + part_size_;
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    HEADRACE_ASSERT(in.size() == max_encoded(capacity));
    const MutableBytes out = workspace.buffer(use, capacity);
    for (std::size_t i = 0; i < capacity / part_size_; ++i) {
      std::memcpy(&out[i * part_size_], &in[i * record_size_], part_size_);
    }
    return out;
  }

 private:
  std::size_t part_size_;
  std::size_t record_size_;
};

class RunLocator final : public Locator {
 public:
  RunLocator(PinnedFile file, std::uint64_t offset, std::uint64_t record_size, Metadata metadata)
      : file_(std::move(file)),
        offset_(offset),
        record_size_(record_size),
        metadata_(std::move(metadata)) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const Grid& grid = metadata_.grid;
    StoredObject stored = {.extents = grid.extents_within(number)};
    stored.codecs.emplace(metadata_.codecs.codecs(), band_range(metadata_, number).size);
    const std::uint64_t start = offset_ + number * grid.chunks[0] * record_size_;
    stored.object = file_.slice({start, stored.codecs->max_encoded()}, options, call);
    return stored;
  }

  void list(Visitor visit, Call& /*call*/) const override {
    for (std::int64_t number = 0; number < metadata_.grid.objects_along[0]; ++number) {
      visit(number, band_range(metadata_, number).size);
    }
  }

  std::string version(Call& call) const override { return file_.checked_version(call); }

 private:
  PinnedFile file_;
  std::uint64_t offset_;
  std::uint64_t record_size_;
  Metadata metadata_;
};

}  // namespace

// As lay_out_contiguous(), for a variable that has a part in each of the file's records. Short
// records are read many at a time, together with the other variables' parts in between.
void lay_out_records(const PinnedFile& file, const Shape& shape, std::uint64_t offset,
                     std::uint64_t record_size, Metadata& metadata) {
  const std::size_t value_size = metadata.type.size;
  check_shape(shape, value_size);
  Shape run = shape;
  run[0] = 1;
  const std::uint64_t part_size = Dims(run).product() * value_size;
  if (part_size == record_size) return lay_out_contiguous(file, shape, {offset}, metadata);

  // A truncated file is read record by record, so that the records that exist stay readable.
  const bool whole =
      offset + part_size <= file.size() &&
      std::cmp_less_equal(shape[0] - 1, (file.size() - offset - part_size) / record_size);
  if (record_size > kLongestShortRecord || !whole) {
    return lay_out_contiguous(file, shape, {offset, record_size}, metadata);
  }
  run[0] = std::clamp<std::int64_t>(shape[0], 1, static_cast<std::int64_t>(kRunSize / record_size));
  metadata.grid = Grid(shape, run, run, metadata.order, metadata.order, value_size);
  metadata.codecs = Chain({std::make_shared<Parts>(part_size, record_size)}, run[0] * part_size);
  metadata.real_chunks = false;
  metadata.locator = std::make_shared<RunLocator>(file, offset, record_size, metadata);
}

}  // namespace headrace::netcdf
