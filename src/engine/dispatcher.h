#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "engine/pass.h"

namespace headrace {

// The executor's scheduling policy: it decides which step of a pass runs next, and which is
// prefetched next. It runs nothing itself, and is not thread-safe.
//
// Invariants:
// - A tile is processed only while it occupies one of Concurrency::slots slots. The slot's number
//   selects the tile's buffers, so the slots bound the memory for tiles.
// - A tile enters its next phase only when all steps of the current one have finished.
// - A step with a remote source runs only after its prefetch. That may start while its tile
//   still waits for a slot. Prefetches and slots both go to tiles in the order of the pass, so the
//   oldest tile never lacks either, and later tiles cannot deadlock it by holding all buffers.
// - A prefetch holds a buffer from next_fetch() until finished(). A new one starts only while fewer
//   than the prefetch window do, and the window never exceeds Concurrency::requests.
//
// The window is adaptive. It grows by one when a prefetch arrives while workers may be starved, and
// shrinks by one when many prefetched steps already wait for a worker.
//
// A local source is not prefetched, but may be read ahead into the page cache. That takes no
// buffer, and no step waits for it.
class Dispatcher {
  struct ActiveTile;

 public:
  static constexpr int kNoSlot = -1;

  // One box of one phase of one tile: the unit of work for a worker.
  struct Step {
    ActiveTile* active = nullptr;
    const Tile* tile = nullptr;
    const Phase* phase = nullptr;
    Box box;
    std::unique_ptr<PrefetchBuffer> fetched;  // Null unless the phase's source prefetches.
  };

  struct ReadAhead {
    Source* source = nullptr;
    Box box;
  };

  Dispatcher(const Pass& pass, const Concurrency& concurrency);
  ~Dispatcher();

  // Whether any phase has a source that prefetches.
  bool fetches() const { return fetches_; }
  // Whether the window has space and there may be more to prefetch.
  bool can_fetch() const;
  // The next step to prefetch for, if the window allows one. Hand it back through fetched().
  std::optional<Step> next_fetch();
  void fetched(Step step);

  // What the next step will read, unless that would be too far ahead of the workers.
  std::optional<ReadAhead> next_read_ahead();
  // Whether the workers have caught up with enough of those steps that more should be read.
  bool wants_read_ahead() const;

  // A step that can run now. Hand it back through finished(). A worker prefers `own_slot`, whose
  // tile is in its CPU cache. Next it takes a free slot, which becomes its own, and only then does
  // it help with another worker's tile.
  std::optional<Step> next_step(int& own_slot);
  void finished(const Step& step);

  // The number of values that the last phase has skipped since the previous call.
  std::int64_t take_skipped() { return std::exchange(skipped_, 0); }

 private:
  // How far one phase of one tile has come.
  struct PhaseState {
    std::optional<Walk> walk;
    bool exhausted = false;  // The walk has produced all its steps.
    int fetching = 0;        // Prefetches in flight.
    std::list<Step> ready;   // Steps that were prefetched or read ahead, and wait for a worker.
  };
  // A tile that has been taken from the pass and is not finished.
  struct ActiveTile {
    Tile tile;
    std::vector<PhaseState> phases;
    std::size_t phase = 0;  // The current one.
    int running = 0;        // Steps that workers are running.
  };
  // Steps point to their tile, so tiles move between lists only by splicing.
  using TileList = std::list<ActiveTile>;

  bool fetches(std::size_t phase) const;
  bool reads_ahead(std::size_t phase) const;
  // Takes the pass's next tile into waiting_. False if there is none.
  bool queue_next_tile(int slot);
  std::optional<Step> next_in_phase(ActiveTile& active, std::size_t phase);
  std::optional<ReadAhead> read_ahead_in(ActiveTile& active);
  std::optional<Step> next_in_tile(ActiveTile& active);
  std::optional<Step> next_in_slot(int slot);

  const Pass& pass_;
  const Concurrency concurrency_;
  bool fetches_ = false;
  bool no_more_tiles_ = false;
  TileList waiting_;             // Tiles that have no slot yet, oldest first.
  std::vector<TileList> slots_;  // Each holds one tile or none.
  // The newest tile, until all its prefetches have started.
  ActiveTile* prefetching_tile_ = nullptr;
  int window_;                // The current limit on requests_.
  int ready_steps_ = 0;       // In all `ready` lists.
  int requests_ = 0;          // Steps between next_fetch() and finished().
  int next_lane_ = 0;         // For the next tile that is read ahead.
  bool reads_ahead_ = false;  // Until there is no more to read.
  std::int64_t skipped_ = 0;
};

}  // namespace headrace
