#include "engine/dispatcher.h"

namespace headrace {
namespace {

constexpr int kFirstWindow = 128;
constexpr int kSmallestWindow = 32;

}  // namespace

Dispatcher::Dispatcher(const Pass& pass, const Concurrency& concurrency)
    : pass_(pass),
      concurrency_(concurrency),
      slots_(static_cast<std::size_t>(concurrency.slots)),
      window_(std::min(concurrency.requests, kFirstWindow)) {
  for (std::size_t phase = 0; phase < pass.phases.size(); ++phase) fetches_ |= fetches(phase);
}

Dispatcher::~Dispatcher() = default;

bool Dispatcher::fetches(std::size_t phase) const {
  const Source* source = pass_.phases[phase].source;
  return source != nullptr && source->fetches();
}

bool Dispatcher::announce(int slot) {
  Box box;
  ended_ = ended_ || !pass_.next_tile(slot, box);
  if (ended_) return false;
  waiting_.push_back({.tile = {box}, .phases = std::vector<Progress>(pass_.phases.size())});
  return true;
}

std::optional<Dispatcher::Step> Dispatcher::walk_on(Live& live, std::size_t phase) {
  Progress& progress = live.phases[phase];
  if (progress.exhausted) return std::nullopt;
  if (!progress.walk) progress.walk = pass_.phases[phase].steps(live.tile.box);
  Step step = {.live = &live, .tile = &live.tile, .phase = &pass_.phases[phase]};
  progress.exhausted = !progress.walk->next(step.box);
  if (phase + 1 == pass_.phases.size()) skipped_ += progress.walk->take_skipped();
  if (!progress.exhausted) return step;
  progress.walk.reset();
  return std::nullopt;
}

bool Dispatcher::can_fetch() const {
  return fetches_ && requests_ < window_ &&
         (newest_ != nullptr || (!ended_ && std::ssize(waiting_) < concurrency_.requests));
}

std::optional<Dispatcher::Step> Dispatcher::next_fetch() {
  while (can_fetch()) {
    if (newest_ == nullptr) {
      if (!announce(0)) break;
      newest_ = &waiting_.back();
    }
    for (std::size_t phase = 0; phase < pass_.phases.size(); ++phase) {
      if (!fetches(phase)) continue;
      if (auto step = walk_on(*newest_, phase)) {
        ++newest_->phases[phase].fetching;
        ++requests_;
        step->fetched = std::make_unique<PrefetchBuffer>();
        return step;
      }
    }
    newest_ = nullptr;
  }
  return std::nullopt;
}

void Dispatcher::fetched(Step step) {
  Progress& progress = step.live->phases[step.phase - pass_.phases.data()];
  --progress.fetching;
  progress.ready.push_back(std::move(step));
  // More requests while the workers go hungry, and fewer while fetched bytes only grow cold.
  if (++ready_ <= concurrency_.workers) window_ = std::min(window_ + 1, concurrency_.requests);
  if (ready_ > std::max(window_ / 2, 2 * concurrency_.workers) && window_ > kSmallestWindow)
    --window_;
}

std::optional<Dispatcher::Step> Dispatcher::step_of(Live& live) {
  for (; live.phase < live.phases.size(); ++live.phase) {
    Progress& progress = live.phases[live.phase];
    std::optional<Step> step;
    if (!fetches(live.phase)) {
      step = walk_on(live, live.phase);
    } else if (!progress.ready.empty()) {
      step = std::move(progress.ready.front());
      progress.ready.pop_front();
      --ready_;
    }
    if (step) ++live.running;
    if (live.running > 0 || progress.fetching > 0 || !progress.exhausted) return step;
  }
  return std::nullopt;
}

std::optional<Dispatcher::Step> Dispatcher::step_in(int slot) {
  for (Tiles& held = slots_[slot];; held.clear()) {
    if (held.empty()) {
      if (waiting_.empty() && (fetches_ || !announce(slot))) return std::nullopt;
      held.splice(held.begin(), waiting_, waiting_.begin());
      held.front().tile.slot = slot;
      if (pass_.begin) pass_.begin(held.front().tile);
    }
    auto step = step_of(held.front());
    if (held.front().phase < pass_.phases.size()) return step;
  }
}

std::optional<Dispatcher::Step> Dispatcher::next_step(int& own) {
  if (own != kNoSlot) {
    if (auto step = step_in(own)) return step;
  }
  for (const bool free : {true, false}) {
    for (int slot = 0; slot < concurrency_.slots; ++slot) {
      if (slots_[slot].empty() != free) continue;
      if (auto step = step_in(slot)) {
        if (free) own = slot;
        return step;
      }
    }
  }
  return std::nullopt;
}

void Dispatcher::finished(const Step& step) {
  --step.live->running;
  if (fetches(static_cast<std::size_t>(step.phase - pass_.phases.data()))) --requests_;
}

}  // namespace headrace
