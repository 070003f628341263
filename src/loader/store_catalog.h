#pragma once

#include <optional>
#include <vector>

#include "loader/read_costs.h"

namespace headrace::loading {

// All that is known of a loader's stores once they are open. It never changes.
class StoreCatalog {
 public:
  struct Field {
    FieldLayout layout;
    ChunkGroups chunk_groups;
    ReadCosts read_costs;
    // It is large enough beside the others that a windowed shuffle keeps its chunks together.
    bool is_large = false;
  };

  StoreCatalog(const std::vector<Loader::Input>& stores, const LoaderOptions& options, Call& call);
  StoreCatalog(const StoreCatalog&) = delete;
  StoreCatalog& operator=(const StoreCatalog&) = delete;

  const LoaderOptions& options() const { return options_; }
  const SampleIndex& samples() const { return samples_; }
  const std::vector<Field>& fields() const { return fields_; }
  // The samples in an epoch, over all ranks.
  std::int64_t samples_per_epoch() const {
    return options_.random_patches.value_or(samples_.size());
  }

  // These two are for a windowed shuffle, which keeps these chunk groups together.
  const ChunkGroups& chunk_groups() const { return *chunk_groups_; }
  std::int64_t window() const { return window_; }

  std::uint64_t fingerprint() const;
  // What this holds.
  std::uint64_t memory() const { return memory_; }

 private:
  void number_samples(const std::vector<FieldLayout>& layouts);
  void prepare_window();

  const LoaderOptions options_;
  SampleIndex samples_;
  std::vector<Field> fields_;
  std::optional<ChunkGroups> chunk_groups_;
  std::int64_t window_ = 0;
  std::uint64_t memory_ = 0;
};

}  // namespace headrace::loading
