#include "engine/dispatcher.h"

namespace headrace {
namespace {

// The prefetch window, in requests. It starts large, so that a short job hides the latency from the
// start. The lower bound keeps requests in flight for when the workers speed up again. Larger
// values would hold more memory, in buffers that leave the CPU cache before they are decoded.
constexpr int kInitialWindow = 128;
constexpr int kMinWindow = 32;

}  // namespace

Dispatcher::Dispatcher(const Pass& pass, const Concurrency& concurrency)
    : pass_(pass),
      concurrency_(concurrency),
      slots_(static_cast<std::size_t>(concurrency.slots)),
      window_(std::min(concurrency.requests, kInitialWindow)) {
  for (std::size_t phase = 0; phase < pass.phases.size(); ++phase) {
    fetches_ |= fetches(phase);
    reads_ahead_ |= reads_ahead(phase);
  }
  reads_ahead_ &= !fetches_;
}

Dispatcher::~Dispatcher() = default;

bool Dispatcher::fetches(std::size_t phase) const {
  const Source* source = pass_.phases[phase].source;
  return source != nullptr && source->fetches();
}

bool Dispatcher::reads_ahead(std::size_t phase) const {
  const Source* source = pass_.phases[phase].source;
  return source != nullptr && source->reads_ahead();
}

bool Dispatcher::queue_next_tile(int slot) {
  Box box;
  no_more_tiles_ = no_more_tiles_ || !pass_.next_tile(slot, box);
  if (no_more_tiles_) return false;
  waiting_.push_back({.tile = {box}, .phases = std::vector<PhaseState>(pass_.phases.size())});
  return true;
}

std::optional<Dispatcher::Step> Dispatcher::next_in_phase(ActiveTile& active, std::size_t phase) {
  PhaseState& state = active.phases[phase];
  if (state.exhausted) return std::nullopt;
  if (!state.walk) state.walk = pass_.phases[phase].steps(active.tile.box);
  Step step = {.active = &active, .tile = &active.tile, .phase = &pass_.phases[phase]};
  state.exhausted = !state.walk->next(step.box);
  if (phase + 1 == pass_.phases.size()) skipped_ += state.walk->take_skipped();
  if (!state.exhausted) return step;
  state.walk.reset();
  return std::nullopt;
}

bool Dispatcher::can_fetch() const {
  return fetches_ && requests_ < window_ &&
         (prefetching_tile_ != nullptr ||
          (!no_more_tiles_ && std::ssize(waiting_) < concurrency_.requests));
}

std::optional<Dispatcher::Step> Dispatcher::next_fetch() {
  while (can_fetch()) {
    if (prefetching_tile_ == nullptr) {
      if (!queue_next_tile(0)) break;
      prefetching_tile_ = &waiting_.back();
    }
    for (std::size_t phase = 0; phase < pass_.phases.size(); ++phase) {
      if (!fetches(phase)) continue;
      if (auto step = next_in_phase(*prefetching_tile_, phase)) {
        ++prefetching_tile_->phases[phase].fetching;
        ++requests_;
        step->fetched = std::make_unique<PrefetchBuffer>();
        return step;
      }
    }
    prefetching_tile_ = nullptr;
  }
  return std::nullopt;
}

void Dispatcher::fetched(Step step) {
  PhaseState& state = step.active->phases[step.phase - pass_.phases.data()];
  --state.fetching;
  state.ready.push_back(std::move(step));

  ++ready_steps_;
  // Adapt the window: grow it while workers may stall, and shrink it while fetched bytes wait.
  const bool workers_may_stall = ready_steps_ <= concurrency_.workers;
  if (workers_may_stall) window_ = std::min(window_ + 1, concurrency_.requests);
  const bool too_many_wait = ready_steps_ > std::max(window_ / 2, 2 * concurrency_.workers);
  if (too_many_wait && window_ > kMinWindow) --window_;
}

bool Dispatcher::wants_read_ahead() const {
  return reads_ahead_ && ready_steps_ < concurrency_.read_ahead_steps * 3 / 4;
}

std::optional<Dispatcher::ReadAhead> Dispatcher::read_ahead_in(ActiveTile& active) {
  for (std::size_t phase = active.phase; phase < pass_.phases.size(); ++phase) {
    if (!reads_ahead(phase)) continue;
    if (auto step = next_in_phase(active, phase)) {
      ++ready_steps_;
      const Step& ready = active.phases[phase].ready.emplace_back(std::move(*step));
      return ReadAhead{ready.phase->source, ready.box};
    }
  }
  return std::nullopt;
}

std::optional<Dispatcher::ReadAhead> Dispatcher::next_read_ahead() {
  if (std::max<std::int64_t>(ready_steps_, std::ssize(waiting_)) >= concurrency_.read_ahead_steps)
    return std::nullopt;
  for (TileList& occupant : slots_) {
    if (occupant.empty()) continue;
    if (auto next = read_ahead_in(occupant.front())) return next;
  }
  // Of the waiting tiles, only the newest can have steps left.
  while (std::ssize(waiting_) < concurrency_.read_ahead_steps) {
    if (!waiting_.empty()) {
      if (auto next = read_ahead_in(waiting_.back())) return next;
    }
    next_lane_ = (next_lane_ + 1) % concurrency_.slots;
    reads_ahead_ = queue_next_tile(next_lane_);
    if (!reads_ahead_) break;
  }
  return std::nullopt;
}

// Advances the tile past the phases that have finished.
std::optional<Dispatcher::Step> Dispatcher::next_in_tile(ActiveTile& active) {
  for (; active.phase < active.phases.size(); ++active.phase) {
    PhaseState& state = active.phases[active.phase];
    std::optional<Step> step;
    if (!state.ready.empty()) {
      step = std::move(state.ready.front());
      state.ready.pop_front();
      --ready_steps_;
    } else if (!fetches(active.phase)) {
      step = next_in_phase(active, active.phase);
    }
    if (step) ++active.running;
    if (active.running > 0 || state.fetching > 0 || !state.exhausted) return step;
  }
  return std::nullopt;
}

// Replaces the slot's tile by the next one whenever it has finished.
std::optional<Dispatcher::Step> Dispatcher::next_in_slot(int slot) {
  for (TileList& occupant = slots_[slot];; occupant.clear()) {
    if (occupant.empty()) {
      // With prefetching, only next_fetch() takes tiles from the pass.
      if (waiting_.empty() && (fetches_ || !queue_next_tile(slot))) return std::nullopt;
      occupant.splice(occupant.begin(), waiting_, waiting_.begin());
      occupant.front().tile.slot = slot;
      if (pass_.begin) pass_.begin(occupant.front().tile);
    }
    auto step = next_in_tile(occupant.front());
    if (occupant.front().phase < pass_.phases.size()) return step;
  }
}

std::optional<Dispatcher::Step> Dispatcher::next_step(int& own_slot) {
  if (own_slot != kNoSlot) {
    if (auto step = next_in_slot(own_slot)) return step;
  }
  for (const bool free : {true, false}) {
    for (int slot = 0; slot < concurrency_.slots; ++slot) {
      if (slots_[slot].empty() != free) continue;
      if (auto step = next_in_slot(slot)) {
        if (free) own_slot = slot;
        return step;
      }
    }
  }
  return std::nullopt;
}

void Dispatcher::finished(const Step& step) {
  --step.active->running;
  if (fetches(static_cast<std::size_t>(step.phase - pass_.phases.data()))) --requests_;
}

}  // namespace headrace
