#include "ops/bands.h"

#include "format/contiguous.h"

namespace headrace {
namespace {

// Small bands leave the planner free to shape its tiles after the source's chunks.
constexpr std::size_t kBandSize = 512 * kKiB;

}  // namespace

// Its drafts write through at once, so all that a commit still has to do is to sync.
class Bands::BandStore final : public Store {
 public:
  BandStore(Bands& bands, std::string name) : bands_(bands), name_(std::move(name)) {}

  std::string name(std::string_view /*key*/) const override { return name_; }
  std::string identity() const override { return name_; }
  std::unique_ptr<Object> open(std::string_view /*key*/, const OpenOptions& /*options*/,
                               Call& /*call*/) override {
    return nullptr;
  }
  bool list(const ListOptions& /*options*/, FunctionRef<bool(const Entry&)> /*visit*/,
            Call& /*call*/) override {
    return false;
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& /*options*/,
                               Call& call) override {
    const Grid& grid = bands_.metadata_.grid;
    const auto position = bands_.metadata_.keys.position(key, grid.objects_along);
    HEADRACE_ASSERT(position.has_value());
    const Region& region = bands_.region();
    return std::make_unique<Band>(bands_, region.in_object(region.number(*position)), call);
  }
  bool erase(std::string_view /*key*/, const Expect& /*expect*/, Call& /*call*/) override {
    return true;
  }
  void erase_folder(std::string_view /*folder*/, FunctionRef<bool(std::string_view)> /*doomed*/,
                    Call& /*call*/) override {}
  void sync_drafts(std::span<Draft* const> drafts) override {
    if (!drafts.empty()) bands_.sync();
  }

 private:
  class Band final : public Draft {
   public:
    Band(Bands& bands, const Box& box, Call& call) : bands_(bands), box_(box), call_(call) {}

    // A lone chunk comes in one piece. The last along an axis is padded at its end.
    void write(std::uint64_t offset, Bytes data) override {
      const Metadata& metadata = bands_.metadata_;
      HEADRACE_ASSERT(offset == 0 && data.size() == metadata.codecs.size());
      bands_.write(box_, data.first(box_.volume() * metadata.type.size), call_);
    }
    bool commit(const Expect& /*expect*/, Call& /*call*/) override { return true; }

   private:
    Bands& bands_;
    const Box box_;
    Call& call_;
  };

  Bands& bands_;
  const std::string name_;
};

Bands::Bands(const Region& target, const SourceFill& source, bool skips_zeros)
    : store_(std::make_unique<BandStore>(*this, target.store->name())) {
  const Metadata& file = *target.metadata;
  const Dims dense = target.with_job_axes(dense_strides(file.grid.shape, file.order), 0);
  first_ = dot(target.window.start, dense);
  strides_ =
      each_axis(dense.rank(), [&](int axis) { return dense[axis] * target.window.step[axis]; });

  const Dims order = slowest_first(strides_);
  const Shape shape = target.count.to_shape();
  const Shape band = band_shape(shape, order, file.type.size, kBandSize);
  metadata_.type = file.type;
  metadata_.grid = Grid(shape, band, band, order, order, file.type.size);
  metadata_.order = order;
  metadata_.swapped = file.swapped;
  metadata_.codecs = Chain({}, metadata_.grid.chunks.product() * file.type.size);
  metadata_.fill = Fill({}, file.type);
  metadata_.fill_stated = skips_zeros;
  // The engine stores every chunk only where the fill is not stated, and is not the source's.
  if (!skips_zeros && metadata_.fill == source.fill) {
    metadata_.fill = Fill(std::vector(file.type.size, std::byte{1}), file.type);
  }
  region_.emplace(*store_, metadata_);
}

Bands::~Bands() = default;

InPlaceBands::InPlaceBands(const Region& target, const SourceFill& source)
    : Bands(target, source, false), file_(*target.metadata) {}

void InPlaceBands::open(Call& call) {
  writer_ = std::make_unique<InPlaceWriter>(file_, first(), strides(), call);
}

void InPlaceBands::close() { writer_->close(); }

void InPlaceBands::write(const Box& box, Bytes values, Call& call) {
  writer_->write(box, values, call);
}

void InPlaceBands::sync() { writer_->sync(); }

}  // namespace headrace
