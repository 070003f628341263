#include "format/npy/npy.h"

#include <algorithm>

#include "base/fail.h"
#include "format/contiguous.h"
#include "format/npy/header.h"

namespace headrace {
namespace {

// The band size of lay_out_contiguous(), so that a new file has the grid that it is read with.
constexpr std::size_t kReadBandSize = 4 * kMiB;

class NpyLocator final : public Locator {
 public:
  NpyLocator(PinnedFile file, NpyHeader header, const Dims& order)
      : file_(std::move(file)), header_(std::move(header)), order_(order) {}

  const PinnedFile& file() const { return file_; }
  bool local() const { return file_.store()->folder().has_value(); }
  std::uint64_t offset() const { return header_.bytes.size(); }

  // Describes the stored values as opaque ones, which include a record's padding.
  Metadata lay_out(const PinnedFile& file) const {
    Metadata stored = {.type = {DataType::Kind::opaque, header_.stored.size}, .order = order_};
    lay_out_contiguous(file, header_.shape, {.offset = offset()}, stored);
    return stored;
  }

  Chain codecs(const Dims& extents) const {
    std::vector<CodecPointer> codecs;
    if (header_.stored.codec) codecs.push_back(header_.stored.codec);
    return {std::move(codecs), extents.product() * header_.stored.type.size};
  }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    StoredObject band = lay_out(current(call)).locator->open(number, options, call);
    if (band.extents) band.codecs = codecs(*band.extents);
    return band;
  }
  std::optional<std::string> name(std::int64_t /*number*/) const override { return file_.name(); }
  void list(Visitor visit, Call& call) const override { lay_out(file_).locator->list(visit, call); }
  std::string version(Call& call) const override { return current(call).checked_version(call); }

  // Reopens a local file, since its values may have been changed in place.
  PinnedFile current(Call& call) const {
    if (!local()) return file_;
    auto now = PinnedFile::open(file_.store(), file_.key(), call);
    if (now && now->size() == file_.size() && has_same_header(*now, call)) return std::move(*now);
    fail(ErrorKind::changed, "{}: has changed since it was opened. Open it again.", file_.name());
  }

 private:
  bool has_same_header(const PinnedFile& file, Call& call) const {
    if (offset() <= file.start().size()) return as_text(file.start()).starts_with(header_.bytes);
    std::vector<std::byte> bytes(offset());
    file.slice({0, offset()}, {.head = bytes}, call);
    return as_text(bytes) == header_.bytes;
  }

  const PinnedFile file_;
  const NpyHeader header_;
  const Dims order_;
};

}  // namespace

Metadata read_npy(const PinnedFile& file, Call& call) {
  const NpyHeader header = read_npy_header(file, call);
  const std::uint64_t size =
      header.bytes.size() + Dims(header.shape).product() * header.stored.size;
  if (file.size() < size) {
    fail(ErrorKind::damaged, "{}: has {} bytes, but its header calls for {} (truncated upload?)",
         file.name(), file.size(), size);
  }
  Dims order = c_order(static_cast<int>(header.shape.size()));
  if (header.fortran_order) std::ranges::reverse(order);
  const auto locator = std::make_shared<NpyLocator>(file, header, order);
  Metadata metadata = locator->lay_out(file);
  metadata.format = Format::npy;
  metadata.type = header.stored.type;
  metadata.swapped = header.stored.swapped;
  metadata.codecs = locator->codecs(metadata.grid.chunks);
  metadata.fill = Fill({}, metadata.type);
  metadata.locator = locator;
  return metadata;
}

Metadata new_npy_metadata(const DataType& type, const Shape& shape) {
  const Dims order = c_order(static_cast<int>(shape.size()));
  const Shape band = band_shape(shape, order, type.size, kReadBandSize);
  const Grid grid(shape, band, band, order, order, type.size);
  return {.format = Format::npy,
          .type = type,
          .grid = grid,
          .order = order,
          .codecs = Chain({}, grid.chunks.product() * type.size),
          .has_native_chunks = false,
          .fill = Fill({}, type)};
}

std::optional<std::string> local_npy_path(const Metadata& metadata) {
  const auto* const locator = dynamic_cast<const NpyLocator*>(metadata.locator.get());
  if (locator == nullptr || !locator->local()) return std::nullopt;
  return locator->file().name();
}

NpyValues open_npy_values(const Metadata& metadata, Call& call) {
  const auto& locator = dynamic_cast<const NpyLocator&>(*metadata.locator);
  HEADRACE_ASSERT(locator.local() && metadata.codecs.codecs().empty());
  const std::string path = locator.file().name();
  auto file = os::File::open(path, os::File::Use::update);
  locator.current(call);
  const auto now = os::status(path);
  if (!file || !now || !now->same_file(file->status())) {
    fail(ErrorKind::changed, "{}: has been replaced. Open it again.", path);
  }
  return {std::move(*file), locator.offset()};
}

}  // namespace headrace
