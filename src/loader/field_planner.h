#pragma once

#include "loader/prefetch_plan.h"

namespace headrace::loading {

// An estimate of a FieldQueue's bookkeeping for each position that it knows.
inline constexpr double kPositionMemory = 80;

// Plans one field's slots and lookahead, from how the order spreads the samples that share chunks.
// plan_prefetch() calls the allocate methods in the order in which they are declared.
class FieldPlanner {
 public:
  // The epoch is loaded from position `first` on. The arguments must outlive the planner.
  FieldPlanner(const StoreCatalog& catalog, const StoreCatalog::Field& field,
               const SampleOrder& order, std::int64_t first, Call& call);

  const MemoryCost& slot_cost() const { return slot_cost_; }
  // The memory that the strings of one sample take outside its slot.
  double string_memory() const;
  // The buffer of one request.
  std::size_t fetch_size() const;
  // The memory that is needed to decode each chunk only once, where the order allows that.
  MemoryCost whole_groups_cost() const { return lookahead_cost(group_span_, held_samples_); }
  bool lacks_memory_for_groups() const {
    return held_samples_ > 0 && !plan.fits_whole_groups && !plan.holds_cells;
  }
  // For a field with a CellGrid: an estimate of how often each chunk is decoded, if the order lets
  // patches share chunks less than they could.
  double decodes_per_chunk() const { return decodes_per_chunk_; }
  // The memory for the cells of all patches that the order mixes.
  double mixed_cells_memory() const;

  // Makes the slots hold cells, in at most `amount`, if that decodes less than holding samples.
  void allocate_cells(MemoryAllocator& memory, double amount);
  void allocate_whole_groups(MemoryAllocator& memory);
  // Adds slots for this many concurrent workers and requests.
  void allocate_read_slots(MemoryAllocator& memory, double workers, double requests);
  // For a disk cache, which evicts better if it knows more of the order.
  void allocate_horizon(MemoryAllocator& memory, double amount);
  // For a field whose whole chunk groups do not fit: chooses the longest lookahead that costs at
  // most `amount`, together with the early slots that it needs. If they fit and are remote,
  // it adds slots for the next window instead.
  void allocate_lookahead(MemoryAllocator& memory, double amount);

  FieldPlan plan;

 private:
  struct CellUses {
    double positions = 0;
    double uses = 0;
    double misses = 0;
    double distinct = 0;
  };

  // Sets the last three members from the start of an order of which nothing else is known.
  void measure_groups();
  // Plays the start of the order through a cache of this many cells.
  CellUses simulate_cells(double slots, double horizon) const;
  // How many cells' worth each sample decodes if this many slots hold samples.
  double cells_decoded_with_sample_slots(double slots, double cells_per_sample) const;
  double cell_size() const;
  double cells_per_group(const ChunkGroups& groups) const;
  MemoryCost lookahead_cost(double lookahead, double slots) const;
  void set_lookahead(double lookahead, double slots);

  const StoreCatalog& catalog_;
  const StoreCatalog::Field& field_;
  const SampleOrder& order_;
  const std::int64_t first_;
  Call& call_;
  const double positions_;  // The number of samples that this rank loads in the epoch.
  const double max_group_size_;
  MemoryCost slot_cost_;
  double decodes_per_chunk_ = 1;
  // If the order keeps a chunk group's samples close together: the most samples that must be held
  // to decode each chunk once, and the most positions that a group spans. Otherwise zero.
  double held_samples_ = 0;
  double group_span_ = 0;
  // If it may not: the probability that a given later position is of the same chunk group.
  double same_group_probability_ = 0;
};

}  // namespace headrace::loading
