#include "stream/live_shard.h"

#include <algorithm>

#include "format/locator.h"
#include "store/change_counter.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// Finished chunks take longer than the grace to cross a hole of this size. If they do not, they
// leap over what is in their way.
constexpr std::uint64_t kAmpleHole = 1 * kGiB;
constexpr std::size_t kLiveEntrySize = 2 * sizeof(std::uint64_t);

}  // namespace

LiveShard::LiveShard(const FrameLayout& frame_layout, const Dims& position, std::int64_t frames,
                     bool sync, Call& call)
    : frame_layout_(frame_layout),
      position_(position),
      key_(frame_layout.metadata.keys.key(position)),
      raw_(frame_layout.metadata.codecs.codecs().empty()),
      sync_(sync),
      call_(call),
      index_(frame_layout.metadata.sharding.value(), frame_layout.grid().slots()),
      end_(index_.bytes().size()) {
  if (frame_layout.first_frame_of(position) < frames) {
    load(frames);
  } else {
    os::remove_file(frame_layout.store->name(key_));
  }
}

LiveShard::~LiveShard() {
  try {
    if (!visible_ && !path_.empty()) os::remove_file(path_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next stream sweeps it away.
  }
}

std::int64_t LiveShard::first_slot(std::int64_t layer) const {
  const Grid& grid = frame_layout_.grid();
  const Dims corner = frame_layout_.layers.box(layer).lo;
  std::int64_t slot = 0;
  for (int axis = 0; axis <= frame_layout_.layers.axis(); ++axis) {
    const std::int64_t along = grid.slots_along[axis];
    const std::int64_t at = corner[axis] / grid.chunks[axis] - position_[axis] * along;
    slot += std::clamp<std::int64_t>(at, 0, along) * grid.slot_strides[axis];
    if (at < 0 || at >= along) break;
  }
  return slot;
}

void LiveShard::load(std::int64_t frames) {
  const ObjectPointer old = open_object(*frame_layout_.store, frame_layout_.metadata,
                                        frame_layout_.region.number(position_), {}, call_);
  if (!old->object) return;
  path_ = frame_layout_.store->name(key_);
  visible_ = true;
  const std::int64_t finished = first_slot(frame_layout_.layers.holding(frames));
  const std::int64_t begun = first_slot(frame_layout_.layers.holding(frames - 1) + 1);
  std::optional<ByteRange> unfinished;
  for (std::int64_t slot = 0; slot < begun; ++slot) {
    const auto range = old->find(slot);
    if (!range) continue;
    index_.set(slot, *range);
    if (slot < finished || raw_) {
      end_ = std::max(end_, range->end());
    } else {
      const std::uint64_t start = std::min(range->offset, unfinished.value_or(*range).offset);
      unfinished = {start, std::max(range->end(), unfinished.value_or(*range).end()) - start};
    }
  }
  if (unfinished) reserved_.push_back({.range = *unfinished, .grace = {}});
  // A stream that was killed may have shown more than the shape came to claim.
  os::File file = open();
  write_entries(file, begun, frame_layout_.grid().slots());
  if (sync_) file.sync();
  file.close();
}

// A file is open only while it is used, since a layer may lie in thousands of shards.
os::File LiveShard::open() {
  const bool is_new = path_.empty();
  if (is_new) {
    path_ = frame_layout_.store->name(
        fmt::format("{}/.{:016x}.partial", kStreamStaging, os::random_number()));
  }
  auto file = is_new ? os::File::create(path_) : os::File::open(path_, os::File::Use::update);
  if (!file)
    fail(ErrorKind::changed, "{}: was removed while the stream ran",
         frame_layout_.store->name(key_));
  if (is_new) write_entries(*file, 0, frame_layout_.grid().slots());
  return std::move(*file);
}

void LiveShard::write_entries(const os::File& file, std::int64_t first, std::int64_t end) {
  const Bytes entries =
      index_.bytes().subspan(first * kLiveEntrySize, (end - first) * kLiveEntrySize);
  file.write(first * kLiveEntrySize, entries);
  call_.counters().bytes_written += entries.size();
}

std::uint64_t LiveShard::first_free(std::uint64_t from, std::uint64_t size) {
  if (reserved_.empty()) return from;
  const auto now = Clock::now();
  std::erase_if(reserved_, [&](const Reserved& held) { return held.until && *held.until <= now; });
  for (const Reserved& held : reserved_) {
    if (held.range.offset < from + size && from < held.range.end()) from = held.range.end();
  }
  return from;
}

void LiveShard::set_aside() {
  const std::scoped_lock lock(mutex_);
  if (raw_ || aside_) return;
  const Grid& grid = frame_layout_.grid();
  const std::uint64_t chunk = frame_layout_.metadata.codecs.max_encoded();
  const std::uint64_t layer = chunk * grid.slot_strides[frame_layout_.layers.axis()];
  const std::uint64_t shard = index_.bytes().size() + chunk * grid.slots();
  const std::uint64_t limit = os::file_size_limit();
  const std::uint64_t hole =
      std::min({std::max(kAmpleHole, 2 * layer), std::max(shard, end_ + layer) - end_,
                (limit - std::min(limit, end_)) / 2});
  aside_ = {first_free(end_ + hole, layer), 0};
}

void LiveShard::add(std::span<const Chunk> chunks, Bytes encoded) {
  const std::scoped_lock lock(mutex_);
  for (const Chunk& chunk : chunks) {
    if (chunk.size == 0) index_.erase(chunk.slot);
  }
  if (encoded.empty()) return;
  os::File file = open();
  const auto is_stored = [&](const Chunk& chunk) { return index_.find(chunk.slot).has_value(); };
  if (raw_ && std::ranges::any_of(chunks, is_stored)) {
    std::size_t done = 0;
    for (const Chunk& chunk : chunks) {
      const Bytes bytes = encoded.subspan(std::exchange(done, done + chunk.size), chunk.size);
      if (const auto range = index_.find(chunk.slot)) {
        file.write(range->offset, bytes);
      } else if (!bytes.empty()) {
        place(file, {&chunk, 1}, bytes);
      }
    }
  } else {
    place(file, chunks, encoded);
  }
  file.close();
  call_.counters().bytes_written += encoded.size();
}

void LiveShard::place(const os::File& file, std::span<const Chunk> chunks, Bytes encoded) {
  const std::uint64_t start = aside_ ? aside_->end() : first_free(end_, encoded.size());
  file.write(start, encoded);
  if (sync_) file.start_write_back({start, encoded.size()});
  std::uint64_t at = start;
  for (const Chunk& chunk : chunks) {
    if (chunk.size > 0) index_.set(chunk.slot, {std::exchange(at, at + chunk.size), chunk.size});
  }
  if (aside_) {
    aside_->size += encoded.size();
  } else {
    end_ = at;
  }
}

std::string LiveShard::path() {
  const std::scoped_lock lock(mutex_);
  return path_;
}

bool LiveShard::show(std::int64_t first, std::int64_t last) {
  const std::scoped_lock lock(mutex_);
  if (path_.empty()) return false;
  const ScopedChange changing(key_);
  os::File file = open();
  write_entries(file, first_slot(first), first_slot(last + 1));
  file.close();
  if (visible_) return false;
  const std::string target = frame_layout_.store->name(key_);
  os::make_folders(os::parent(target));
  if (os::rename(path_, target, true) != os::Renamed::done)
    fail(ErrorKind::io, "{}: its folder is gone", target);
  path_ = target;
  visible_ = true;
  call_.counters().objects_written += 1;
  return true;
}

Clock::time_point LiveShard::retire() {
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  auto last = now;
  for (Reserved& held : reserved_) {
    if (!held.until) held.until = now + held.grace;
    last = std::max(last, *held.until);
  }
  if (const auto taken = std::exchange(aside_, std::nullopt); taken && taken->size > 0) {
    const auto offset_of = [](const Reserved& held) { return held.range.offset; };
    reserved_.insert(std::ranges::upper_bound(reserved_, taken->offset, {}, offset_of),
                     {.range = *taken});
  }
  return last;
}

}  // namespace headrace::streaming
