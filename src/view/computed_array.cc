// An array whose values a function gives. To the engine it is an array inside a file, whose codec
// calls that function.
#include "view/computed_array.h"

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>

#include "codec/decode_only_codec.h"
#include "engine/open_array.h"
#include "engine/selected_region.h"
#include "format/contiguous.h"
#include "format/locator.h"
#include "format/zarr/zarr_json.h"
#include "headrace/text.h"
#include "runtime/thread_pool.h"
#include "store/read_only_store.h"

namespace headrace {
namespace {

// The function is asked for about this much at a time. More would spread the cost of a call
// further, and less would save memory.
constexpr std::size_t kTileSize = 4 * kMiB;
// What a string is taken to need, in the function's result and in our copy.
constexpr std::size_t kStringSize = 256;
// The function is taken to hold this many copies of a tile, as one that decodes and casts does.
constexpr std::size_t kCopiesInFunction = 2;

// A handle needs a location, which a copy compares with its destination. Nothing is stored there.
constexpr const char* kComputedLocation = "memory://.headrace-computed";

class NamedStore final : public EmptyStore {
 public:
  explicit NamedStore(std::string name) : name_(std::move(name)) {}

  std::string name(std::string_view key) const override {
    return key.empty() ? name_ : fmt::format("{}, tile {}", name_, key);
  }
  std::string identity() const override { return "computed:" + name_; }

 private:
  const std::string name_;
};

// The engine needs an object to decode.
class PlaceholderObject final : public Object {
 public:
  std::uint64_t size() const override { return 1; }
  void read(std::uint64_t /*offset*/, MutableBytes out, Call& /*call*/) const override {
    std::ranges::fill(out, std::byte{0});
  }
};

// Lets the function call the library, although it runs on a worker of another call. That inner call
// gets a budget of its own, and a thread of the pool that is not held up in such a function.
class InnerCallScope {
 public:
  InnerCallScope() { cpu_pool().grow_to(++running + 1); }
  InnerCallScope(const InnerCallScope&) = delete;
  InnerCallScope& operator=(const InnerCallScope&) = delete;
  ~InnerCallScope() { --running; }

 private:
  static inline constinit std::atomic<std::size_t> running = 0;
  const Call::MemoryHeldScope holding_;
};

using SpecPointer = std::shared_ptr<const ComputedArraySpec>;

class FunctionCodec final : public DecodeOnlyCodec {
 public:
  FunctionCodec(SpecPointer spec, const Box& box)
      : DecodeOnlyCodec("none"), spec_(std::move(spec)), box_(box) {}

  std::size_t max_encoded(std::size_t /*size*/) const override { return 1; }
  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = DecodeOnlyCodec::traits(size);
    traits.scan_memory += kCopiesInFunction * size;
    return traits;
  }

  Bytes decode(Bytes /*in*/, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    const MutableBytes out = workspace.buffer(use, capacity);
    const InnerCallScope scope;
    spec_->read(box_.lo.to_shape(), box_.hi.to_shape(),
                [&](const View& values) { copy_out(values, out, workspace); });
    return out;
  }

 private:
  void copy_out(const View& view, MutableBytes out, Workspace& workspace) const {
    const DataType& type = spec_->type;
    if (view.type != type || view.shape != box_.shape().to_shape()) {
      fail(ErrorKind::invalid_argument, "{}: gave {} {} for a part that is {} {}", spec_->name,
           format_shape(view.shape), view.type.name(), format_shape(box_.shape().to_shape()),
           type.name());
    }
    Dims shape = box_.shape();
    Values from = {.planes = {static_cast<const std::byte*>(view.data)},
                   .swapped = view.swapped,
                   .strides = strides_of(view)};
    if (shape.rank() == 0) {
      shape.push_back(1);
      from.strides.push_back(0);
    }
    copy_values(
        {.planes = {out.data()}, .strides = c_strides(shape, static_cast<std::int64_t>(type.size))},
        from, shape, type);
    if (type.variable()) keep_strings(out, workspace);
  }

  static void keep_strings(MutableBytes views, Workspace& workspace) {
    constexpr std::size_t kSize = sizeof(std::string_view);
    std::size_t total = 0;
    for (std::size_t at = 0; at < views.size(); at += kSize)
      total += load<std::string_view>(&views[at]).size();
    MutableBytes space = workspace.buffer(Workspace::Use::block, total);
    for (std::size_t at = 0; at < views.size(); at += kSize) {
      const Bytes text = as_bytes(load<std::string_view>(&views[at]));
      std::ranges::copy(text, space.begin());
      store(&views[at], as_text(space.first(text.size())));
      space = space.subspan(text.size());
    }
  }

  const SpecPointer spec_;
  const Box box_;
};

class FunctionLocator final : public Locator {
 public:
  FunctionLocator(SpecPointer spec, const Grid& grid) : spec_(std::move(spec)), grid_(grid) {}

  Chain codecs(const Box& box) const {
    return {{std::make_shared<FunctionCodec>(spec_, box)}, box.volume() * spec_->type.size};
  }

  StoredObject open(std::int64_t number, const OpenOptions& options,
                    Call& /*call*/) const override {
    const Box box =
        Window::at(Dims(grid_.rank(), 0))
            .in_cell(Box::of(grid_.shape), unravel(number, grid_.objects_along), grid_.chunks);
    std::ranges::fill(options.head, std::byte{0});
    return {.object = std::make_unique<PlaceholderObject>(),
            .extents = box.shape(),
            .codecs = codecs(box)};
  }
  void list(Visitor visit, Call& call) const override {
    for (std::int64_t number = 0; number < grid_.objects_along.product(); ++number) {
      call.check();
      visit(number, 1);
    }
  }
  std::string version(Call& /*call*/) const override { return {}; }

 private:
  const SpecPointer spec_;
  const Grid grid_;
};

// A box of whole chunks that grows along the axes that are stored fastest.
Shape tile_shape(const ComputedArraySpec& spec) {
  const Dims shape(spec.shape);
  const int rank = shape.rank();
  const Dims unit = each_axis(rank, [&](int axis) {
    const std::int64_t extent = std::ssize(spec.chunks) == rank ? spec.chunks[axis] : 1;
    return std::max<std::int64_t>(std::min(extent, shape[axis]), 1);
  });
  const Dims units = each_axis(rank, [&](int axis) { return ceil_div(shape[axis], unit[axis]); });
  Dims order = c_order(rank);
  if (spec.fortran_order) std::ranges::reverse(order);
  const std::size_t value_size = spec.type.variable() ? kStringSize : spec.type.size;
  Shape tile = band_shape(units.to_shape(), order, unit.product() * value_size, kTileSize);
  for (int axis = 0; axis < rank; ++axis) tile[axis] *= unit[axis];
  return tile;
}

}  // namespace

bool reads_computed_values(const Store& store) {
  bool found = dynamic_cast<const NamedStore*>(&store) != nullptr || !store.traits().has_versions;
  store.for_each_source(
      [&](const Location& source) { found |= source.url == kComputedLocation || source.store; });
  return found;
}

Array computed_array(ComputedArraySpec given) {
  check_shape(given.shape, given.type.size);
  const auto spec = std::make_shared<const ComputedArraySpec>(std::move(given));
  const Shape tile = tile_shape(*spec);
  const Dims order = c_order(static_cast<int>(tile.size()));
  const Json attributes = parse_json(spec->attributes);
  Metadata metadata = {.format = Format::npy,
                       .type = spec->type,
                       .grid = Grid(spec->shape, tile, tile, order, order, spec->type.size),
                       .order = order,
                       .keys = {.leading_c = false, .separator = '.'},
                       .has_native_chunks = false,
                       .fill = Fill({}, spec->type),
                       .dims = spec->dims,
                       .attributes = attributes_text(&attributes)};
  const auto locator = std::make_shared<FunctionLocator>(spec, metadata.grid);
  metadata.codecs = locator->codecs(Box::of(metadata.grid.chunks));
  metadata.locator = locator;
  return array_handle(kComputedLocation, std::make_shared<NamedStore>(spec->name),
                      std::move(metadata));
}

}  // namespace headrace
