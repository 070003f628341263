#include "stream/encode_pipeline.h"

#include <algorithm>

#include "runtime/timing.h"
#include "stream/layer_encoder.h"

namespace headrace {
namespace {

constexpr std::size_t kStreamStepSize = 1 * kMiB;
// Each publication rewrites the metadata, which a bucket allows about once a second.
constexpr std::chrono::milliseconds kLocalPublicationInterval(20);
constexpr std::chrono::milliseconds kRemotePublicationInterval(1200);

ThreadPool& pool_for(const Course& course, const Provisions& provisions) {
  // Workers that mostly wait for the store must not hold up the process's other calls.
  return provisions.direct || course.store->remote() ? job_pool() : cpu_pool();
}

}  // namespace

Conveyor::Conveyor(const Course& course, const Provisions& provisions, Outlet& outlet,
                   Ledger& ledger, FrameTally& tally, Allowance& allowance, Call& call,
                   Call& opening)
    : course_(course),
      provisions_(provisions),
      outlet_(outlet),
      ledger_(ledger),
      tally_(tally),
      allowance_(allowance),
      call_(call),
      step_(static_cast<std::int64_t>(ceil_div(kStreamStepSize, course.metadata.codecs.size()))),
      flushed_(tally.taken),
      desks_(static_cast<std::size_t>(provisions.workers)),
      // After an error, earlier layers and the other levels of a pyramid are still saved.
      workers_({.pool = pool_for(course, provisions),
                .max_workers = provisions.workers,
                .error_stops_call = false},
               call, [this](Lock& lock, int worker) { return encode_step(lock, worker); }) {
  // Fresh pages are slow, and the camera does not wait. Further sheets are only for a backlog.
  while (std::ssize(sheets_) < std::min(provisions.sheets, 2)) {
    sheets_.push_back(
        std::make_unique<Sheet>(course, provisions.direct, provisions.scratch, allowance));
    sheets_.back()->touch();
    free_.push_back(sheets_.back().get());
    opening.check();
  }
  if (flushed_ == course.layers.first_frame(course.layers.holding(flushed_))) return;
  take_sheet();
  Workspace workspace(allowance, opening);
  filling_->load(flushed_, workspace);
}

Conveyor::~Conveyor() {
  Lock lock = workers_.lock();
  if (!workers_.idle()) call_.stop();
  workers_.halt_and_wait(lock);
}

bool Conveyor::wait(Lock& lock, Vigil& vigil, FunctionRef<bool()> done) {
  const auto done_or_failed = [&] { return workers_.error() ? workers_.idle() : done(); };
  const bool in_time = vigil.wait(lock, workers_.changed(), done_or_failed);
  if (in_time && workers_.error()) std::rethrow_exception(workers_.error());
  return in_time;
}

void Conveyor::take_sheet() {
  Lock lock = workers_.lock();
  if (free_.empty()) {
    sheets_.push_back(
        std::make_unique<Sheet>(course_, provisions_.direct, provisions_.scratch, allowance_));
    free_.push_back(sheets_.back().get());
  }
  filling_ = free_.back();
  free_.pop_back();
  lock.unlock();
  filling_->begin(course_.layers.holding(tally_.taken));
}

std::int64_t Conveyor::room(Vigil& vigil) {
  const auto has_room = [&] {
    // A flush that was interrupted goes on, and has the sheet meanwhile.
    if (!loads_.empty() && loads_.back().stage.kind != Stage::Kind::full) return false;
    if (filling_ != nullptr) return true;
    return std::ssize(loads_) < provisions_.layers_under_way() &&
           (!free_.empty() || std::ssize(sheets_) < provisions_.sheets);
  };
  Lock lock = workers_.lock();
  if (!wait(lock, vigil, has_room)) return 0;
  lock.unlock();
  if (filling_ == nullptr) take_sheet();
  const std::int64_t taken = tally_.taken;
  return course_.layers.first_frame(course_.layers.holding(taken) + 1) - taken;
}

void Conveyor::put(const Values& frames, std::int64_t count) {
  const std::int64_t first = tally_.taken;
  const int leading = course_.leading;
  Values values = frames;
  values.strides = each_axis(course_.grid().rank(), [&](int axis) {
    return axis < leading ? course_.frame_strides[axis] * frames.strides[0]
                          : frames.strides[axis - leading + 1];
  });
  course_.for_each_box(first, first + count, [&](const Box& box) {
    values.offset = frames.offset + (course_.frame_at(box.lo) - first) * frames.strides[0];
    filling_->put(box, values);
  });
  tally_.taken = first + count;
  const std::int64_t layer = course_.layers.holding(first);
  if (first + count < course_.layers.first_frame(layer + 1)) return;
  const Lock lock = workers_.lock();
  send({.kind = Stage::Kind::full, .layer = layer, .end = first + count});
  filling_ = nullptr;
}

void Conveyor::start_flush(Stage::Kind kind, bool again, Vigil& vigil) {
  Lock lock = workers_.lock();
  wait(lock, vigil,
       [&] { return loads_.empty() || loads_.back().stage.kind == Stage::Kind::full; });
  const std::int64_t end = tally_.taken;
  const bool news = flushed_ != end || again;
  if (!news && kind == Stage::Kind::flush) return;
  ledger_.doubt_owner();
  const std::int64_t layer = course_.layers.holding(end);
  const bool begun = end > course_.layers.first_frame(layer);
  send({kind, layer, end, begun && (news || outlet_.sets_aside())});
  flushed_ = end;
}

void Conveyor::await(Vigil& vigil) {
  Lock lock = workers_.lock();
  wait(lock, vigil, [&] { return loads_.empty() && workers_.idle(); });
}

void Conveyor::send(Stage stage) {
  stage.has_other_shapes =
      stage.kind == Stage::Kind::flush || flushed_ > course_.layers.first_frame(stage.layer);
  const std::int64_t chunks = stage.has_chunks ? course_.layers.blocks() : 0;
  loads_.push_back({.stage = stage, .sheet = filling_, .chunks = chunks, .left = chunks});
  start_ready_work();
}

Conveyor::Load* Conveyor::next_load() {
  for (Load& load : loads_) {
    const bool may_start = load.stage.kind == Stage::Kind::full || &load == &loads_.front();
    if (load.next < load.chunks && may_start && load.stage.layer < first_lost_) return &load;
  }
  return nullptr;
}

Conveyor::Load* Conveyor::last_encoded() {
  Load* last = nullptr;
  for (Load& load : loads_) {
    if (load.left > 0) break;
    last = &load;
  }
  return last;
}

bool Conveyor::hurried() const {
  return workers_.halted() || workers_.error() ||
         2 * std::ssize(loads_) >= provisions_.layers_under_way() ||
         loads_.back().stage.kind != Stage::Kind::full;
}

void Conveyor::start_ready_work() {
  if (next_load() != nullptr) workers_.wake_worker();
  if (const Load* load = last_encoded(); load != nullptr) {
    tally_.written = load->stage.end;
    if (!publishing_ && load->stage.layer < first_lost_) {
      publishing_ = true;
      workers_.start_task(job_pool(), [this] { publish(); });
    }
  }
  workers_.changed().notify_all();
}

// For a catch block.
void Conveyor::lose_layers_from(std::int64_t layer) {
  workers_.record_error();
  first_lost_ = std::min(first_lost_, layer);
}

bool Conveyor::encode_step(Lock& lock, int worker) {
  Load* const load = next_load();
  if (load == nullptr) return false;
  const std::int64_t first = load->next;
  const std::int64_t last = std::min(first + step_, load->chunks);
  load->next = last;
  if (next_load() != nullptr) workers_.wake_worker();
  try {
    std::unique_ptr<Desk>& desk = desks_[worker];
    if (!desk) desk = std::make_unique<Desk>(allowance_, call_);
    {
      const ScopedUnlock unlocked(lock);
      ledger_.confirm_owner(call_);
      encode_chunks(course_, load->stage, first, last, *load->sheet, outlet_, *desk);
    }
    load->left -= last - first;
    if (load->left == 0 && load->stage.kind == Stage::Kind::full) free_.push_back(load->sheet);
  } catch (...) {
    // The step may have left chunks in the worker's buffers, which must not reach another layer.
    desks_[worker].reset();
    lose_layers_from(load->stage.layer);
  }
  start_ready_work();
  return true;
}

void Conveyor::publish() {
  Lock lock = workers_.lock();
  workers_.changed().wait_until(lock, next_publication_, [&] { return hurried(); });
  Load* const last = last_encoded();
  const Stage stage = last->stage;
  try {
    {
      const ScopedUnlock unlocked(lock);
      const Timed timed(call_, Work::write);
      call_.check();
      ledger_.confirm_owner(call_);
      const std::int64_t frames = outlet_.publish(stage);
      ledger_.claim_frames(frames, stage.kind == Stage::Kind::last, call_);
      tally_.safe = frames;
    }
    while (&loads_.front() != last) loads_.pop_front();
    loads_.pop_front();
  } catch (...) {
    lose_layers_from(0);
  }
  next_publication_ = Clock::now() + (course_.store->remote() ? kRemotePublicationInterval
                                                              : kLocalPublicationInterval);
  publishing_ = false;
  start_ready_work();
}

}  // namespace headrace
