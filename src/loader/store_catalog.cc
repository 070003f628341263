#include "loader/store_catalog.h"

#include "base/fingerprint.h"
#include "format/open_node.h"
#include "headrace/text.h"
#include "loader/compatibility.h"
#include "loader/open_fields.h"
#include "loader/options.h"

namespace headrace::loading {
namespace {

// The order of a windowed shuffle follows from these, so they must never change.
constexpr std::size_t kLightestShare = 8;
constexpr std::size_t kUsualWindowBytes = 64 * kMiB;
constexpr std::size_t kLongestUsualWindow = 1 << 16;
constexpr std::int64_t kFewestChunkGroupsInWindow = 2;

// Without the folder that all lie in, so that the stores may move together.
std::vector<std::string> own_names(const FieldLayout& column, const std::string& path) {
  std::vector<std::string> names;
  std::size_t shared = SIZE_MAX;
  for (const FieldArray& array : column.arrays()) {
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
    if (part.ends_with(".zarr") || part.ends_with(".n5") || has_file_ending(part)) break;
    start = end + 1;
  }
  for (std::string& name : names) name.erase(0, start);
  return names;
}

}  // namespace

StoreCatalog::StoreCatalog(const std::vector<Loader::Input>& stores, const LoaderOptions& options,
                           Call& call)
    : options_(settled(options)),
      samples_(*options_.sample_ndim + static_cast<int>(options_.patch.size())) {
  auto opened = open_fields(stores, options_.fields, call);
  std::vector<FieldLayout> columns;
  std::size_t heaviest = 0;
  for (std::size_t field = 0; field < opened.size(); ++field) {
    memory_ += memory_of(opened[field]);
    columns.emplace_back(options_.fields[field], options_, std::move(opened[field]));
    heaviest = std::max(heaviest, columns.back().stored_size());
  }
  require_same_axes(columns);
  number_samples(columns);
  for (FieldLayout& column : columns) {
    warn_of_encodings(column, call);
    ChunkGroups chunk_groups(samples_,
                             [&](std::size_t store) { return column.samples_in_chunk(store); });
    ReadCosts read_costs = read_costs_of(column, chunk_groups, call);
    const bool heavy = column.stored_size() > heaviest / kLightestShare;
    fields_.push_back({std::move(column), std::move(chunk_groups), std::move(read_costs), heavy});
  }
  if (options_.shuffle == Shuffle::window) prepare_window();
  if (drawn() > samples_.size()) {
    fail(ErrorKind::invalid_argument, "{} random patches are asked for, but there are only {}",
         drawn(), samples_.size());
  }
}

void StoreCatalog::number_samples(const std::vector<FieldLayout>& columns) {
  const int leading = *options_.sample_ndim;
  for (std::size_t store = 0; store < columns.front().arrays().size(); ++store) {
    Dims extents(samples_.rank(), -1);
    std::array<const FieldArray*, kMaxRank> witnesses = {};
    for (const FieldLayout& column : columns) {
      const Dims own = column.check(store);
      const FieldArray& array = column.arrays()[store];
      for (int axis = 0; axis < own.rank(); ++axis) {
        if (own[axis] < 0 || own[axis] == extents[axis]) continue;
        if (const FieldArray* other = std::exchange(witnesses[axis], &array)) {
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
      extents[axis] =
          (extents[axis] - options_.patch[axis - leading]) / options_.stride[axis - leading] + 1;
    }
    samples_.add(extents);
  }
}

void StoreCatalog::prepare_window() {
  chunk_groups_.emplace(samples_, [&](std::size_t store) {
    Dims extents(samples_.rank(), 1);
    for (const Field& field : fields_) {
      const Dims own = field.chunk_groups.extents(store);
      for (int axis = 0; field.heavy && axis < own.rank(); ++axis) {
        if (field.column.axes()[axis] >= 0) extents[axis] = std::max(extents[axis], own[axis]);
      }
    }
    return extents;
  });
  std::size_t sample_size = 0;
  for (const Field& field : fields_) sample_size += field.column.stored_size();
  const auto usual =
      static_cast<std::int64_t>(std::min(kUsualWindowBytes / sample_size, kLongestUsualWindow));
  const std::int64_t least =
      kFewestChunkGroupsInWindow * std::min(chunk_groups_->largest(), INT64_MAX / 4);
  window_ = options_.window.value_or(std::max(usual, least));
}

std::uint64_t StoreCatalog::fingerprint() const {
  std::uint64_t sum = 0;
  const auto add = [&](std::string_view text) { sum = headrace::fingerprint(text, sum); };
  for (const std::string& name : own_names(fields_.front().column, options_.fields.front().path)) {
    add(name);
  }
  for (const Field& field : fields_) {
    add(field.column.stored_type().code());
    for (const FieldArray& array : field.column.arrays()) {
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
