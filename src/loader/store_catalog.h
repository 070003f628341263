#pragma once

#include <optional>
#include <vector>

#include "loader/cell_grid.h"
#include "loader/read_memory_costs.h"

namespace headrace::loading {

// Opens a loader's stores, and holds all that is known about their arrays and samples. It is
// immutable, so all epochs and threads share it.
class StoreCatalog {
 public:
  struct Field {
    FieldLayout layout;
    ChunkGroups chunk_groups;
    ReadMemoryCosts read_costs;
    // Whether its samples are large enough, compared with those of the other fields, that a
    // windowed shuffle keeps its chunks together.
    bool is_large = false;
    std::optional<CellGrid> cells;  // Set if patches cross the bounds of chunks.
  };

  StoreCatalog(const std::vector<Loader::Input>& stores, const LoaderOptions& options, Call& call);
  StoreCatalog(const StoreCatalog&) = delete;
  StoreCatalog& operator=(const StoreCatalog&) = delete;

  const LoaderOptions& options() const { return options_; }
  const SampleIndex& samples() const { return samples_; }
  const std::vector<Field>& fields() const { return fields_; }

  // Only for a windowed shuffle: the groups that it keeps together, which are as large as those of
  // any large field and as the options' block, and the size of its window in samples.
  const ChunkGroups& chunk_groups() const { return *chunk_groups_; }
  std::int64_t window() const { return window_; }

  // As Loader::fingerprint().
  std::uint64_t fingerprint() const;
  // A hash of where all the arrays are.
  std::uint64_t origin() const;
  // An estimate of the memory that the catalog holds.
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
