#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "engine/pass.h"

namespace headrace {

// Decides which step of a pass comes next. It runs nothing and locks nothing: see Executor.
//
// Fetches go out in the order in which their steps will be needed, and slots go to tiles in that
// same order, so the oldest tile never lacks either.
class Dispatcher {
  struct ActiveTile;

 public:
  static constexpr int kNoSlot = -1;

  struct Step {
    ActiveTile* active = nullptr;
    const Tile* tile = nullptr;
    const Phase* phase = nullptr;
    Box box;
    std::unique_ptr<PrefetchBuffer> fetched;
  };

  Dispatcher(const Pass& pass, const Concurrency& concurrency);
  ~Dispatcher();

  bool fetches() const { return fetches_; }
  bool can_fetch() const;
  // A step to fetch for, while requests are free. Hand it back through fetched().
  std::optional<Step> next_fetch();
  void fetched(Step step);

  // A step that can run now. A worker stays with the slot in `own_slot`, whose tile is in its cache,
  // then takes a free one, and only then helps others. Hand the step back through finished().
  std::optional<Step> next_step(int& own_slot);
  void finished(const Step& step);

  // The volume that the last phase has passed over since the last call.
  std::int64_t take_skipped() { return std::exchange(skipped_, 0); }

 private:
  struct PhaseState {
    std::optional<Walk> walk;
    bool exhausted = false;
    int fetching = 0;
    std::list<Step> ready;
  };
  struct ActiveTile {
    Tile tile;
    std::vector<PhaseState> phases;
    std::size_t phase = 0;
    int running = 0;
  };
  using TileList = std::list<ActiveTile>;

  bool fetches(std::size_t phase) const;
  bool queue_next_tile(int slot);
  std::optional<Step> next_in_phase(ActiveTile& active, std::size_t phase);
  std::optional<Step> next_in_tile(ActiveTile& active);
  std::optional<Step> next_in_slot(int slot);

  const Pass& pass_;
  const Concurrency concurrency_;
  bool fetches_ = false;
  bool no_more_tiles_ = false;
  TileList waiting_;             // For a slot.
  std::vector<TileList> slots_;  // Each holds one tile or none.
  ActiveTile* prefetching_tile_ = nullptr;    // While it has steps left to fetch for.
  int window_;                // How many requests are wanted now.
  int ready_steps_ = 0;             // Of them, those that wait for a worker.
  int requests_ = 0;          // From next_fetch() until finished().
  std::int64_t skipped_ = 0;
};

}  // namespace headrace
