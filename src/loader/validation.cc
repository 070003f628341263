#include "loader/validation.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/dims.h"
#include "base/json.h"
#include "headrace/text.h"

namespace headrace::loading {
namespace {

void require_positive(std::int64_t number, std::string_view name) {
  if (number < 1) fail(ErrorKind::invalid_argument, "{} must be at least 1, not {}", name, number);
}

void check_arithmetic(const LoaderField& field) {
  const auto finite = [](double number) { return std::isfinite(number); };
  if (!finite(field.scale) || !std::ranges::all_of(field.mean, finite) ||
      !std::ranges::all_of(field.deviation, finite) ||
      std::ranges::count(field.deviation, 0.0) > 0) {
    fail(ErrorKind::invalid_argument,
         "the field '{}' needs a finite scale, mean and deviation, and no deviation of zero",
         field.name);
  }
  if (field.mean.size() > 1 && field.deviation.size() > 1 &&
      field.mean.size() != field.deviation.size()) {
    fail(ErrorKind::invalid_argument, "the field '{}' has {} means but {} deviations", field.name,
         field.mean.size(), field.deviation.size());
  }
}

// One number stands for all axes.
void resolve_for_each_axis(Shape& numbers, const std::string& name, const Shape& patch) {
  if (numbers.size() == 1) numbers = Shape(patch.size(), numbers[0]);
  if (numbers.size() != patch.size()) {
    fail(ErrorKind::invalid_argument, "the {} {} does not have the axes of the patch {}", name,
         format_shape(numbers), format_shape(patch));
  }
  for (const std::int64_t number : numbers) require_positive(number, "a " + name);
}

void resolve_patch_options(LoaderOptions& options) {
  const std::size_t rank = options.patch.size();
  if (rank == 0 && (!options.stride.empty() || options.random_patches ||
                    options.edge != Edge::drop || !options.block.empty())) {
    fail(ErrorKind::invalid_argument,
         "stride, random_patches, edge and block need the shape of a patch");
  }
  for (const std::int64_t extent : options.patch) require_positive(extent, "a patch's extent");
  if (!options.block.empty() && options.shuffle != Shuffle::window)
    fail(ErrorKind::invalid_argument, "a block needs shuffle=\"window\"");
  if (options.stride.empty()) options.stride = options.random_patches ? Shape{1} : options.patch;
  if (options.block.empty()) options.block = {1};
  resolve_for_each_axis(options.stride, "stride", options.patch);
  resolve_for_each_axis(options.block, "block", options.patch);
  if (!options.random_patches) return;
  require_positive(*options.random_patches, "random_patches");
  if (options.shuffle == Shuffle::window) {
    fail(ErrorKind::invalid_argument,
         "random patches are drawn from everywhere, so they cannot have a windowed shuffle");
  }
  options.shuffle = Shuffle::exact;
}

// These often differ between files: xarray chooses the units of time for each file, and archives do
// the same for the packing.
constexpr std::array<const char*, 3> kEncodingKeys = {"scale_factor", "add_offset", "units"};

std::string list_dimensions(const DimensionNames& names) {
  std::string text;
  for (const auto& name : names) (text += text.empty() ? "" : ", ") += name.value_or("?");
  return text;
}

// Whether the two axes have different names, and one array has the other's name on another axis.
bool name_is_on_other_axis(const DimensionNames& a, std::size_t axis_a, const DimensionNames& b,
                           std::size_t axis_b) {
  if (axis_a >= a.size() || axis_b >= b.size() || a[axis_a] == b[axis_b]) return false;
  const auto contains = [](const std::optional<std::string>& name, const DimensionNames& names) {
    return name && !name->empty() && std::ranges::count(names, name) > 0;
  };
  return contains(a[axis_a], b) || contains(b[axis_b], a);
}

void require_same_axis(const FieldArray& array, std::int64_t axis, const FieldArray& other,
                       std::int64_t other_axis, std::string_view rule) {
  if (axis < 0 || other_axis < 0) return;
  if (!name_is_on_other_axis(array.metadata.dims, axis, other.metadata.dims, other_axis)) return;
  fail(ErrorKind::invalid_argument, "{}: has the dimensions ({}), but {} has ({}). {}",
       array.store->name(), list_dimensions(array.metadata.dims), other.store->name(),
       list_dimensions(other.metadata.dims), rule);
}

std::string format_attribute(const Json* value) { return value ? dump_json(*value) : "none"; }

}  // namespace

void require_valid_rank(std::int64_t rank, std::int64_t world_size) {
  require_positive(world_size, "world_size");
  if (rank >= 0 && rank < world_size) return;
  fail(ErrorKind::invalid_argument, "the rank must be from 0 to {}, not {}", world_size - 1, rank);
}

LoaderOptions resolve_options(LoaderOptions options) {
  if (options.fields.empty())
    fail(ErrorKind::invalid_argument, "a loader needs at least one field");
  std::set<std::string> names;
  for (const LoaderField& field : options.fields) {
    if (!names.insert(field.name).second) {
      fail(ErrorKind::invalid_argument, "the field '{}' is given twice", field.name);
    }
    check_arithmetic(field);
  }
  options.sample_ndim = options.sample_ndim.value_or(options.patch.empty() ? 1 : 0);
  if (*options.sample_ndim < 0 || *options.sample_ndim + std::ssize(options.patch) > kMaxRank) {
    fail(ErrorKind::invalid_argument,
         "sample_ndim and the patch's axes must come to between 0 and {}", kMaxRank);
  }
  resolve_patch_options(options);
  require_positive(options.batch_size, "batch_size");
  require_valid_rank(options.rank, options.world_size);
  if (options.cache_size && !options.cache)
    fail(ErrorKind::invalid_argument, "cache_size needs cache, the folder for the chunks");
  if (options.window) {
    require_positive(*options.window, "window");
    if (options.shuffle != Shuffle::window) {
      fail(ErrorKind::invalid_argument, "a window needs shuffle=\"window\"");
    }
  }
  return options;
}

std::string encoding_attributes(const std::string& attributes) {
  const auto mentioned = [&](const char* key) { return attributes.find(key) != std::string::npos; };
  if (std::ranges::none_of(kEncodingKeys, mentioned)) return "{}";
  const Json all = parse_json(attributes);
  Json kept = Json::object();
  for (const char* key : kEncodingKeys) {
    const Json* const value = find_member(all, key);
    if (value != nullptr && value->is_primitive()) kept[key] = *value;
  }
  return dump_json(kept);
}

void require_same_axes(const std::vector<FieldLayout>& layouts) {
  for (auto layout = layouts.begin(); layout != layouts.end(); ++layout) {
    const FieldArray* named = nullptr;
    for (std::size_t store = 0; store < layout->arrays().size(); ++store) {
      const FieldArray& array = layout->arrays()[store];
      if (array.metadata.dims.empty()) continue;
      if (named == nullptr) named = &array;
      for (int axis = 0; axis < array.metadata.grid.rank(); ++axis) {
        require_same_axis(array, axis, *named, axis, "All stores need one order of axes.");
      }
      for (auto other = layouts.begin(); other != layout; ++other) {
        for (int i = 0; i < layout->axes().rank(); ++i) {
          require_same_axis(array, layout->axes()[i], other->arrays()[store], other->axes()[i],
                            "Fields need the same axes for samples and patches.");
        }
      }
    }
  }
}

void warn_if_encodings_differ(const FieldLayout& layout, const Call& call) {
  const FieldArray& first = layout.arrays().front();
  const Json first_attributes = parse_json(first.metadata.attributes);
  for (const FieldArray& array : layout.arrays()) {
    if (array.metadata.attributes == first.metadata.attributes) continue;
    const Json attributes = parse_json(array.metadata.attributes);
    for (const char* key : kEncodingKeys) {
      const Json* const found = find_member(attributes, key);
      const Json* const wanted = find_member(first_attributes, key);
      if (found && wanted ? *found == *wanted : found == wanted) continue;
      return call.warn(fmt::format(
          "{}: its {} is {:.80}, but that of {} is {:.80}. Batches hold the stored numbers, which "
          "therefore differ in meaning.",
          array.store->name(), key, format_attribute(found), first.store->name(),
          format_attribute(wanted)));
    }
  }
}

}  // namespace headrace::loading
