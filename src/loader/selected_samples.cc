#include "loader/selected_samples.h"

#include <cmath>

#include "base/strings.h"
#include "loader/permutation.h"

namespace headrace::loading {
namespace {

void check_weights(const std::vector<double>& weights, std::string_view name, std::int64_t wanted,
                   std::string_view each) {
  if (std::ssize(weights) != wanted) {
    fail(ErrorKind::invalid_argument, "{} has {}, but needs one for each of {}", name,
         counted(weights.size(), "number"), counted(static_cast<std::uint64_t>(wanted), each));
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (std::isfinite(weights[i]) && weights[i] >= 0) continue;
    fail(ErrorKind::invalid_argument, "{}[{}] is {}, but weights must be finite and not negative",
         name, i, weights[i]);
  }
}

// Scales the largest weight to one, so that the sum cannot overflow.
std::vector<double> running_sum(std::vector<double> weights, std::string_view name) {
  const double largest = weights.empty() ? 0 : std::ranges::max(weights);
  if (largest == 0) {
    fail(ErrorKind::invalid_argument,
         "{} are all zero for the loader's samples, so none can be drawn", name);
  }
  double sum = 0;
  for (double& weight : weights) weight = sum += weight / largest;
  return weights;
}

}  // namespace

void require_samples(std::span<const std::int64_t> numbers, const StoreCatalog& catalog) {
  const std::int64_t size = catalog.samples().size();
  for (const std::int64_t number : numbers) {
    if (number >= 0 && number < size) continue;
    fail(ErrorKind::out_of_range, "there is no sample {}: the stores have {}", number, size);
  }
}

SelectedSamples::SelectedSamples(const StoreCatalog& catalog, SampleSelection selection)
    : size_(catalog.samples().size()) {
  if (const auto* range = std::get_if<SampleSelection::Range>(&selection.indices)) {
    if (range->count < 0) fail(ErrorKind::invalid_argument, "a range cannot have a negative count");
    first_ = range->count > 0 ? range->first : 0;
    if (range->count > 0) {
      require_samples(std::array{first_}, catalog);
      require_samples(std::array{first_ + std::min(range->count - 1, INT64_MAX - first_)}, catalog);
    }
    size_ = range->count;
  } else if (auto* list = std::get_if<std::vector<std::int64_t>>(&selection.indices)) {
    take_list(catalog, std::move(*list));
  }

  const auto& random_patches = catalog.options().random_patches;
  per_epoch_ = selection.samples.value_or(random_patches.value_or(size_));
  draws_ = selection.weights || selection.store_weights || (selection.samples && !random_patches);
  if (selection.samples && per_epoch_ < 1)
    fail(ErrorKind::invalid_argument, "samples must be at least 1, not {}", per_epoch_);
  if (draws_ ? size_ == 0 : per_epoch_ > size_) {
    fail(ErrorKind::invalid_argument, "{} random {} are asked for, but there are only {}",
         per_epoch_, random_patches ? "patches" : "samples", size_);
  }
  if (selection.weights && selection.store_weights)
    fail(ErrorKind::invalid_argument, "give either weights or store_weights, not both");
  if (selection.weights) {
    check_weights(*selection.weights, "weights", size_, "sample");
    cumulative_ = running_sum(std::move(*selection.weights), "weights");
  }
  if (selection.store_weights) weigh_stores(catalog.samples(), std::move(*selection.store_weights));
}

SelectedSamples::SelectedSamples(const StoreCatalog& catalog, std::vector<std::int64_t> numbers)
    : per_epoch_(std::ssize(numbers)) {
  take_list(catalog, std::move(numbers));
}

void SelectedSamples::take_list(const StoreCatalog& catalog, std::vector<std::int64_t> numbers) {
  require_samples(numbers, catalog);
  size_ = std::ssize(numbers);
  const auto is_gap = [](std::int64_t a, std::int64_t b) { return b != a + 1; };
  if (std::ranges::adjacent_find(numbers, is_gap) != numbers.end()) {
    list_ = std::move(numbers);
  } else if (size_ > 0) {
    first_ = numbers.front();
  }
}

void SelectedSamples::weigh_stores(const SampleIndex& samples, std::vector<double> weights) {
  check_weights(weights, "store_weights", static_cast<std::int64_t>(samples.stores()), "store");
  by_store_ = list_;
  std::ranges::sort(by_store_);
  store_starts_.reserve(samples.stores() + 1);
  for (std::size_t store = 0; store <= samples.stores(); ++store) {
    const std::int64_t first = samples.first(store);
    store_starts_.push_back(is_range()
                                ? std::clamp<std::int64_t>(first - first_, 0, size_)
                                : std::ranges::lower_bound(by_store_, first) - by_store_.begin());
    if (store > 0 && store_starts_[store] == store_starts_[store - 1]) weights[store - 1] = 0;
  }
  cumulative_ = running_sum(std::move(weights), "store_weights");
}

std::int64_t SelectedSamples::draw(std::uint64_t key) const {
  const auto uniform = [key](std::int64_t count) {
    return static_cast<std::int64_t>(derive_key(key, 0) % static_cast<std::uint64_t>(count));
  };
  if (cumulative_.empty()) return (*this)[uniform(size_)];
  // The point lies in (0, sum], so the first running sum that reaches it has a weight above zero.
  const double point = (1 - to_fraction(key)) * cumulative_.back();
  const std::int64_t drawn = std::ranges::lower_bound(cumulative_, point) - cumulative_.begin();
  if (store_starts_.empty()) return (*this)[drawn];
  const std::int64_t place =
      store_starts_[drawn] + uniform(store_starts_[drawn + 1] - store_starts_[drawn]);
  return is_range() ? first_ + place : by_store_[place];
}

std::uint64_t SelectedSamples::memory() const {
  return 8 * (list_.size() + cumulative_.size() + store_starts_.size() + by_store_.size());
}

}  // namespace headrace::loading
