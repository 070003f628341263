#include "loader/options.h"

#include <cmath>
#include <set>

#include "base/dims.h"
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

void settle_patches(LoaderOptions& options) {
  const std::size_t rank = options.patch.size();
  if (rank == 0 && (!options.stride.empty() || options.random_patches)) {
    fail(ErrorKind::invalid_argument, "a stride and random patches need the shape of a patch");
  }
  if (options.stride.empty()) options.stride = options.random_patches ? Shape{1} : options.patch;
  if (options.stride.size() == 1) options.stride = Shape(rank, options.stride[0]);
  if (options.stride.size() != rank) {
    fail(ErrorKind::invalid_argument, "the stride {} does not have the axes of the patch {}",
         format_shape(options.stride), format_shape(options.patch));
  }
  for (const std::int64_t extent : options.patch) require_positive(extent, "a patch's extent");
  for (const std::int64_t step : options.stride) require_positive(step, "a stride");
  if (!options.random_patches) return;
  require_positive(*options.random_patches, "random_patches");
  if (options.shuffle == Shuffle::window) {
    fail(ErrorKind::invalid_argument,
         "random patches are drawn from everywhere, so they cannot have a windowed shuffle");
  }
  options.shuffle = Shuffle::exact;
}

}  // namespace

LoaderOptions settled(LoaderOptions options) {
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
  settle_patches(options);
  require_positive(options.batch_size, "batch_size");
  require_positive(options.world_size, "world_size");
  if (options.rank < 0 || options.rank >= options.world_size) {
    fail(ErrorKind::invalid_argument, "the rank must be from 0 to {}, not {}",
         options.world_size - 1, options.rank);
  }
  if (options.window) {
    require_positive(*options.window, "window");
    if (options.shuffle != Shuffle::window) {
      fail(ErrorKind::invalid_argument, "a window needs shuffle=\"window\"");
    }
  }
  return options;
}

}  // namespace headrace::loading
