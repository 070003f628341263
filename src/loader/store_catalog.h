#pragma once

#include <optional>
#include <vector>

#include "loader/read_costs.h"

namespace headrace::loading {

// All that is known of a loader's stores once they are open. It never changes.
class Catalog {
 public:
  struct Field {
    Column column;
    Cells cells;
    Appetite appetite;
    // It is large enough beside the others that a windowed shuffle keeps its chunks together.
    bool heavy = false;
  };

  Catalog(const std::vector<Loader::Input>& stores, const LoaderOptions& options, Call& call);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  const LoaderOptions& options() const { return options_; }
  const Numbering& samples() const { return samples_; }
  const std::vector<Field>& fields() const { return fields_; }
  // The samples in an epoch, over all ranks.
  std::int64_t drawn() const { return options_.random_patches.value_or(samples_.size()); }

  // These two are for a windowed shuffle, which keeps these cells together.
  const Cells& cells() const { return *cells_; }
  std::int64_t window() const { return window_; }

  std::uint64_t fingerprint() const;
  // What this holds.
  std::uint64_t memory() const { return memory_; }

 private:
  void number_samples(const std::vector<Column>& columns);
  void prepare_window();

  const LoaderOptions options_;
  Numbering samples_;
  std::vector<Field> fields_;
  std::optional<Cells> cells_;
  std::int64_t window_ = 0;
  std::uint64_t memory_ = 0;
};

}  // namespace headrace::loading
