#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "loader/store_catalog.h"

namespace headrace::loading {

// Throws ErrorKind::out_of_range unless the stores have each of these samples.
void require_samples(std::span<const std::int64_t> numbers, const StoreCatalog& catalog);

// A SampleSelection that has been checked against the stores: the samples that a loader uses, and
// how to draw from them. It is immutable.
class SelectedSamples {
 public:
  SelectedSamples(const StoreCatalog& catalog, SampleSelection selection);
  // Just these samples, whatever the catalog's options say of random patches.
  SelectedSamples(const StoreCatalog& catalog, std::vector<std::int64_t> numbers);

  std::int64_t size() const { return size_; }
  // The number of the selected sample at this place.
  std::int64_t operator[](std::int64_t place) const {
    return is_range() ? first_ + place : list_[place];
  }
  // Whether the numbers are consecutive and ascending.
  bool is_range() const { return list_.empty(); }

  // The number of samples in an epoch, over all ranks.
  std::int64_t per_epoch() const { return per_epoch_; }
  // Whether an epoch draws with replacement.
  bool draws() const { return draws_; }
  // Draws a sample. Independent keys give independent draws.
  std::int64_t draw(std::uint64_t key) const;

  // The bytes that it holds.
  std::uint64_t memory() const;

 private:
  void take_list(const StoreCatalog& catalog, std::vector<std::int64_t> numbers);
  void weigh_stores(const SampleIndex& samples, std::vector<double> weights);

  std::int64_t first_ = 0;
  std::int64_t size_ = 0;
  std::vector<std::int64_t> list_;
  std::int64_t per_epoch_ = 0;
  bool draws_ = false;
  // The running sum of the weights, of samples or of stores. Empty if all samples are as likely.
  std::vector<double> cumulative_;
  // With weights for stores: the place at which each store's samples start, and then size_. They
  // count in by_store_, if there is a list.
  std::vector<std::int64_t> store_starts_;
  std::vector<std::int64_t> by_store_;  // The list, sorted.
};

}  // namespace headrace::loading
