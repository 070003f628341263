#include "loader/store_catalog.h"

#include "base/fingerprint.h"
#include "base/os/os.h"
#include "engine/source/cached_chunks.h"
#include "format/open_node.h"
#include "headrace/text.h"
#include "loader/validation.h"
#include "node/array_state.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "store/open_store.h"

namespace headrace::loading {
namespace {

// The order of a windowed shuffle depends on these four constants, so they must never change. A
// field is large if its samples have more than an eighth of the size of the largest field's. The
// other three give the default window, where a larger one mixes better but needs more memory.
constexpr std::size_t kLargeFieldDivisor = 8;
constexpr std::size_t kDefaultWindowBytes = 64 * kMiB;
constexpr std::size_t kMaxDefaultWindow = 1 << 16;
constexpr std::int64_t kMinChunkGroupsInWindow = 2;

// Opening is bound by latency, so many arrays are opened at once. That goes for local paths too,
// which may be on a network file system.
constexpr std::size_t kConcurrentLocalOpens = 16;
constexpr std::size_t kConcurrentRemoteOpens = 128;

std::size_t max_concurrent_opens(const Loader::Input& store) {
  const auto* location = std::get_if<Location>(&store);
  if (location == nullptr) return 1;
  return std::min(open_store(*location)->remote() ? kConcurrentRemoteOpens : kConcurrentLocalOpens,
                  os::open_file_limit() / 8);
}

FieldArray open_field(const Location& store, const std::string& path, bool only_field, Call& call) {
  const auto open = [&](const Location& location) {
    Node node = require_array(location, call);
    return FieldArray{std::move(node.store), std::move(*node.metadata), origin_of(location)};
  };
  if (path.empty()) return open(store);
  try {
    return open(location_below(store, path));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found || !only_field) throw;
    // An array has no members, so the name can only be meant for the array itself.
    try {
      return open(store);
    } catch (const Error& second) {
      throw Error(second.kind() == ErrorKind::interrupted ? second : error);
    }
  }
}

// An upper estimate of the memory that these open arrays hold.
std::uint64_t memory_of(const std::vector<FieldArray>& arrays) {
  // What an array holds beyond its struct: a store with its codecs and numbering, a client if it is
  // remote, and a locator if it has one.
  constexpr std::size_t kPerArray = 1 * kKiB;
  constexpr std::size_t kRemote = 2 * kKiB;
  constexpr std::size_t kLocator = 6 * kKiB;
  std::uint64_t memory = 0;
  for (const auto& [store, metadata, origin] : arrays) {
    memory += metadata.attributes.size() + metadata.dims.size() * 2 * sizeof(std::string);
    memory += sizeof(FieldArray) + kPerArray + metadata.type.size +
              (store->remote() ? kRemote : 0) + (metadata.locator ? kLocator : 0);
  }
  return memory;
}

// Opens the arrays concurrently. Returns, for each field, its array in each store.
std::vector<std::vector<FieldArray>> open_fields(const std::vector<Loader::Input>& stores,
                                                 const std::vector<LoaderField>& fields,
                                                 Call& call) {
  if (stores.empty()) fail(ErrorKind::invalid_argument, "a loader needs at least one store");
  std::vector<std::vector<FieldArray>> opened(fields.size());
  for (auto& arrays : opened) arrays.resize(stores.size());
  const auto open = [&](std::size_t task) {
    const Loader::Input& store = stores[task / fields.size()];
    const std::size_t field = task % fields.size();
    FieldArray& array = opened[field][task / fields.size()];
    if (const auto* given = std::get_if<std::vector<Array>>(&store)) {
      if (given->size() != fields.size()) {
        fail(ErrorKind::invalid_argument,
             "there are {} fields, so a store needs as many arrays, not {}", fields.size(),
             given->size());
      }
      const Array::State& state = (*given)[field].state();
      array = {state.store, state.metadata, origin_of(state.location)};
    } else {
      array = open_field(std::get<Location>(store), fields[field].path, fields.size() == 1, call);
    }
    // Attributes can be large, and only those that are compared between stores are needed.
    encoding_attributes(array.metadata.attributes).swap(array.metadata.attributes);
    std::string("{}").swap(array.metadata.attribute_types);
    std::string("{}").swap(array.metadata.file_encoding);
  };
  const std::size_t count = stores.size() * fields.size();
  const ExtraThreads threads(std::min(count, max_concurrent_opens(stores.front())), kRequestMemory,
                             call.memory_limit() / 2, call);
  parallel_for(count, threads.width(), call, open);
  return opened;
}

// The stores' names without the folder that they all share, so that moving them together does not
// change the fingerprint.
std::vector<std::string> relative_names(const FieldLayout& layout, const std::string& path) {
  std::vector<std::string> names;
  std::size_t shared = SIZE_MAX;
  for (const FieldArray& array : layout.arrays()) {
    std::string name = array.store->name();
    while (name.ends_with('/')) name.pop_back();
    if (name.ends_with("/" + path)) name.resize(name.size() - path.size() - 1);
    names.push_back(std::move(name));
    const auto differs = std::ranges::mismatch(names.back(), names.front()).in1;
    shared = std::min(shared, static_cast<std::size_t>(differs - names.back().begin()));
  }
  const std::string_view common = std::string_view(names.front()).substr(0, shared);
  std::size_t start = 0;
  for (std::size_t end = 0; (end = common.find('/', start)) != std::string_view::npos;) {
    const std::string_view part = common.substr(start, end - start);
    if (part.ends_with(".zarr") || part.ends_with(".n5") || has_container_extension(part)) break;
    start = end + 1;
  }
  for (std::string& name : names) name.erase(0, start);
  return names;
}

// How many patches lie along an axis of this extent.
std::int64_t count_patches(std::int64_t extent, std::int64_t patch, std::int64_t stride,
                           Edge edge) {
  if (edge == Edge::drop) return (extent - patch) / stride + 1;
  // The last is the first that reaches the edge, or else the last that starts before it.
  return std::min(ceil_div(std::max<std::int64_t>(extent - patch, 0), stride) + 1,
                  ceil_div(extent, stride));
}

}  // namespace

StoreCatalog::StoreCatalog(const std::vector<Loader::Input>& stores, const LoaderOptions& options,
                           Call& call)
    : options_(resolve_options(options)),
      samples_(*options_.sample_ndim + static_cast<int>(options_.patch.size())) {
  auto opened = open_fields(stores, options_.fields, call);
  std::vector<FieldLayout> layouts;
  std::size_t max_sample_size = 0;
  for (std::size_t field = 0; field < opened.size(); ++field) {
    memory_ += memory_of(opened[field]);
    layouts.emplace_back(options_.fields[field], options_, std::move(opened[field]));
    max_sample_size = std::max(max_sample_size, layouts.back().stored_size());
  }
  require_same_axes(layouts);
  number_samples(layouts);
  for (FieldLayout& layout : layouts) {
    warn_if_encodings_differ(layout, call);
    ChunkGroups chunk_groups(samples_,
                             [&](std::size_t store) { return layout.samples_in_chunk(store); });
    ReadMemoryCosts read_costs =
        read_costs_of(layout, chunk_groups, options_.cache.has_value(), call);
    std::optional<CellGrid> cells = CellGrid::if_patches_cross_chunks(layout, samples_);
    if (cells) memory_ += cells->memory();
    const bool is_large = layout.stored_size() > max_sample_size / kLargeFieldDivisor;
    fields_.push_back({std::move(layout), std::move(chunk_groups), std::move(read_costs), is_large,
                       std::move(cells)});
  }
  if (options_.shuffle == Shuffle::window) prepare_window();
}

void StoreCatalog::number_samples(const std::vector<FieldLayout>& layouts) {
  const int leading = *options_.sample_ndim;
  for (std::size_t store = 0; store < layouts.front().arrays().size(); ++store) {
    Dims extents(samples_.rank(), -1);
    std::array<const FieldArray*, kMaxRank> extent_sources = {};
    for (const FieldLayout& layout : layouts) {
      const Dims own = layout.check(store);
      const FieldArray& array = layout.arrays()[store];
      for (int axis = 0; axis < own.rank(); ++axis) {
        if (own[axis] < 0 || own[axis] == extents[axis]) continue;
        if (const FieldArray* other = std::exchange(extent_sources[axis], &array)) {
          fail(ErrorKind::invalid_argument,
               "{}: has shape {}, but {} has {}. The fields of a store need the same samples.",
               array.store->name(), format_shape(array.metadata.grid.shape.to_shape()),
               other->store->name(), format_shape(other->metadata.grid.shape.to_shape()));
        }
        extents[axis] = own[axis];
      }
    }
    for (int axis = leading; axis < extents.rank(); ++axis) {
      if (extents[axis] < 0) {
        fail(ErrorKind::invalid_argument, "no field has axes along which to cut the patch {}",
             format_shape(options_.patch));
      }
      extents[axis] = count_patches(extents[axis], options_.patch[axis - leading],
                                    options_.stride[axis - leading], options_.edge);
    }
    samples_.add(extents);
  }
}

void StoreCatalog::prepare_window() {
  chunk_groups_.emplace(samples_, [&](std::size_t store) {
    Dims extents(samples_.rank(), 1);
    std::ranges::copy(options_.block, extents.begin() + *options_.sample_ndim);
    for (const Field& field : fields_) {
      const Dims own = field.chunk_groups.extents(store);
      for (int axis = 0; field.is_large && axis < own.rank(); ++axis) {
        if (field.layout.axes()[axis] >= 0) extents[axis] = std::max(extents[axis], own[axis]);
      }
    }
    return extents;
  });
  std::size_t sample_size = 0;
  for (const Field& field : fields_) sample_size += field.layout.stored_size();
  // In a block, the values that patches share count once.
  for (std::size_t i = 0; i < options_.patch.size(); ++i) {
    if (options_.block[i] == 1) continue;
    const auto sharing = static_cast<std::size_t>(ceil_div(options_.patch[i], options_.stride[i]));
    sample_size = ceil_div(sample_size, sharing);
  }
  const auto default_window =
      static_cast<std::int64_t>(std::min(kDefaultWindowBytes / sample_size, kMaxDefaultWindow));
  const std::int64_t min_window =
      kMinChunkGroupsInWindow * std::min(chunk_groups_->max_size(), INT64_MAX / 4);
  window_ = options_.window.value_or(std::max(default_window, min_window));
}

std::uint64_t StoreCatalog::origin() const {
  std::uint64_t sum = 0;
  for (const Field& field : fields_) {
    for (const FieldArray& array : field.layout.arrays()) sum += array.origin;
  }
  return sum;
}

std::uint64_t StoreCatalog::fingerprint() const {
  std::uint64_t sum = 0;
  const auto add = [&](std::string_view text) { sum = headrace::fingerprint(text, sum); };
  for (const std::string& name :
       relative_names(fields_.front().layout, options_.fields.front().path)) {
    add(name);
  }
  for (const Field& field : fields_) {
    add(field.layout.stored_type().code());
    for (const FieldArray& array : field.layout.arrays()) {
      add(format_shape(array.metadata.grid.shape.to_shape()));
    }
  }
  for (std::size_t store = 0; store < samples_.stores(); ++store) {
    add(format_shape(samples_.counts(store).to_shape()));
    if (chunk_groups_) add(format_shape(chunk_groups_->extents(store).to_shape()));
  }
  return sum;
}

}  // namespace headrace::loading
