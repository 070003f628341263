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
  struct Live;

 public:
  static constexpr int kNoSlot = -1;

  struct Step {
    Live* live = nullptr;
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

  // A step that can run now. A worker stays with the slot in `own`, whose tile is in its cache,
  // then takes a free one, and only then helps others. Hand the step back through finished().
  std::optional<Step> next_step(int& own);
  void finished(const Step& step);

  // The volume that the last phase has passed over since the last call.
  std::int64_t take_skipped() { return std::exchange(skipped_, 0); }

 private:
  struct Progress {
    std::optional<Walk> walk;
    bool exhausted = false;
    int fetching = 0;
    std::list<Step> ready;
  };
  struct Live {
    Tile tile;
    std::vector<Progress> phases;
    std::size_t phase = 0;
    int running = 0;
  };
  using Tiles = std::list<Live>;

  bool fetches(std::size_t phase) const;
  bool announce(int slot);
  std::optional<Step> walk_on(Live& live, std::size_t phase);
  std::optional<Step> step_of(Live& live);
  std::optional<Step> step_in(int slot);

  const Pass& pass_;
  const Concurrency concurrency_;
  bool fetches_ = false;
  bool ended_ = false;
  Tiles waiting_;             // For a slot.
  std::vector<Tiles> slots_;  // Each holds one tile or none.
  Live* newest_ = nullptr;    // While it has steps left to fetch for.
  int window_;                // How many requests are wanted now.
  int ready_ = 0;             // Of them, those that wait for a worker.
  int requests_ = 0;          // From next_fetch() until finished().
  std::int64_t skipped_ = 0;
};

}  // namespace headrace
