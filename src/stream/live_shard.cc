#include "stream/live_shard.h"

#include <algorithm>

#include "format/locator.h"
#include "store/change_counter.h"
#include "store/write_behind.h"

namespace headrace::streaming {
namespace {

// The usual gap before partly filled chunks. Writing this much is expected to take longer than the
// grace period, so complete chunks rarely reach a range that is still reserved. If they do, they
// skip over it.
constexpr std::uint64_t kPartialChunkGap = 1 * kGiB;
constexpr std::size_t kIndexEntrySize = 2 * sizeof(std::uint64_t);

// A layer may add only a little to each of many shards, so every write is sent to the disk at once.
void write_back(const os::File& file, ByteRange written) {
  file.start_write_back(written);
  write_behind(file, written, /*evicts=*/true);
}

}  // namespace

LiveShard::LiveShard(const FrameLayout& layout, const Dims& position, std::int64_t frames,
                     bool sync, Call& call)
    : layout_(layout),
      position_(position),
      address_(layout.locate(position)),
      final_path_(layout.arrays.root().name(address_.root_key)),
      raw_(layout.metadata.codecs.codecs().empty()),
      sync_(sync),
      call_(call),
      index_(layout.metadata.sharding.value(), layout.grid().slots()),
      end_(index_.bytes().size()) {
  if (layout.first_frame_of(position) < frames) {
    load_stored_index(frames);
  } else {
    os::remove_file(final_path_);
  }
}

LiveShard::~LiveShard() {
  try {
    if (!visible_ && !path_.empty()) os::remove_file(path_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next stream removes it.
  }
}

std::vector<std::int64_t> LiveShard::slots_of_layers(std::int64_t first, std::int64_t last) const {
  const Grid& grid = layout_.grid();
  const Box shard = layout_.cell_box(position_, grid.shards);
  std::vector<std::int64_t> slots;
  const auto add = [&](const Box& /*part*/, const Dims& chunk) {
    slots.push_back(grid.slot_of(chunk));
  };
  const FrameRanges& layers = layout_.layers;
  layout_.for_each_box(layers.first_frame(first), layers.first_frame(last + 1), [&](Box box) {
    box.clip(shard);
    layout_.region.window.for_each_cell(box, grid.chunks, add);
  });
  std::ranges::sort(slots);
  return slots;
}

void LiveShard::load_stored_index(std::int64_t frames) {
  const ObjectPointer old = layout_.open_stored(position_, call_);
  if (!old->object) return;
  path_ = final_path_;
  visible_ = true;
  const std::int64_t first_unfinished = layout_.layers.slab_of(frames);
  const std::int64_t last_begun = layout_.layers.slab_of(frames - 1);
  std::optional<ByteRange> unfinished;
  layout_.for_each_slot(position_, [&](std::int64_t slot, std::int64_t layer) {
    const auto range = old->find(slot);
    if (!range || layer > last_begun) return;
    index_.set(slot, *range);
    if (layer < first_unfinished || raw_) {
      end_ = std::max(end_, range->end());
    } else {
      const std::uint64_t start = std::min(range->offset, unfinished.value_or(*range).offset);
      unfinished = {start, std::max(range->end(), unfinished.value_or(*range).end()) - start};
    }
  });
  if (unfinished) reserved_.push_back({.range = *unfinished, .grace = {}});
  // A stream that was killed may have published entries beyond the safe frames. Clear them.
  os::File file = open_file();
  write_entries(file, 0, layout_.grid().slots());
  if (sync_) file.sync();
  file.close();
}

// A file is open only while it is used, since a layer may lie in thousands of shards.
os::File LiveShard::open_file() {
  const bool is_new = path_.empty();
  if (is_new) {
    path_ = layout_.store->name(
        fmt::format("{}/.{:016x}.partial", kStreamStaging, os::random_number()));
  }
  auto file = is_new ? os::File::create(path_) : os::File::open(path_, os::File::Use::update);
  if (!file) fail(ErrorKind::changed, "{}: was removed while the stream ran", final_path_);
  if (is_new) write_entries(*file, 0, layout_.grid().slots());
  return std::move(*file);
}

void LiveShard::write_entries(const os::File& file, std::int64_t first, std::int64_t end) {
  const Bytes entries =
      index_.bytes().subspan(first * kIndexEntrySize, (end - first) * kIndexEntrySize);
  file.write(first * kIndexEntrySize, entries);
  call_.counters().bytes_written += entries.size();
}

std::uint64_t LiveShard::first_free_offset(std::uint64_t from, std::uint64_t size) {
  if (reserved_.empty()) return from;
  const auto now = Clock::now();
  std::erase_if(reserved_, [&](const ReservedRange& reserved) {
    return reserved.expiry && *reserved.expiry <= now;
  });
  for (const ReservedRange& reserved : reserved_) {
    if (reserved.range.offset < from + size && from < reserved.range.end())
      from = reserved.range.end();
  }
  return from;
}

void LiveShard::begin_partial_chunks() {
  const std::scoped_lock lock(mutex_);
  if (raw_ || partial_range_) return;
  const Grid& grid = layout_.grid();
  const std::uint64_t chunk = layout_.metadata.codecs.max_encoded();
  std::uint64_t layer = chunk;
  for (int axis = layout_.layers.axis() + 1; axis < grid.rank(); ++axis)
    layer *= grid.slots_along[axis];
  const std::uint64_t shard = index_.bytes().size() + chunk * grid.slots();
  const std::uint64_t limit = os::file_size_limit();
  const std::uint64_t usual_gap = std::max(kPartialChunkGap, 2 * layer);
  // The gap need not exceed what the complete chunks can still take.
  const std::uint64_t max_growth = std::max(shard, end_ + layer) - end_;
  const std::uint64_t left_below_limit = limit - std::min(limit, end_);
  const std::uint64_t gap = std::min({usual_gap, max_growth, left_below_limit / 2});
  partial_range_ = {first_free_offset(end_ + gap, layer), 0};
}

void LiveShard::add(std::span<const Chunk> chunks, Bytes encoded) {
  std::unique_lock lock(mutex_);
  for (const Chunk& chunk : chunks) {
    if (chunk.size == 0) index_.erase(chunk.slot);
  }
  if (encoded.empty()) return;
  os::File file = open_file();
  const auto is_stored = [&](const Chunk& chunk) { return index_.find(chunk.slot).has_value(); };
  std::vector<ByteRange> appended;
  if (raw_ && std::ranges::any_of(chunks, is_stored)) {
    std::size_t done = 0;
    for (const Chunk& chunk : chunks) {
      const Bytes bytes = encoded.subspan(std::exchange(done, done + chunk.size), chunk.size);
      if (const auto range = index_.find(chunk.slot)) {
        file.write(range->offset, bytes);
      } else if (!bytes.empty()) {
        appended.push_back(append_chunks(file, {&chunk, 1}, bytes));
      }
    }
  } else {
    appended.push_back(append_chunks(file, chunks, encoded));
  }
  // Other workers may append while this one waits for the disk.
  lock.unlock();
  for (const ByteRange& range : appended) {
    if (sync_) write_back(file, range);
  }
  file.close();
  call_.counters().bytes_written += encoded.size();
}

void LiveShard::add_in_pieces(const Chunk& chunk, NextPiece next) {
  std::unique_lock lock(mutex_);
  os::File file = open_file();
  if (!index_.find(chunk.slot))
    index_.set(chunk.slot, {std::exchange(end_, end_ + chunk.size), chunk.size});
  const ByteRange range = index_.find(chunk.slot).value_or(ByteRange());
  lock.unlock();
  for (std::uint64_t at = range.offset; at < range.end();) {
    const Bytes piece = next();
    file.write(std::exchange(at, at + piece.size()), piece);
  }
  if (sync_) write_back(file, range);
  file.close();
  call_.counters().bytes_written += chunk.size;
}

ByteRange LiveShard::append_chunks(const os::File& file, std::span<const Chunk> chunks,
                                   Bytes encoded) {
  const std::uint64_t start =
      partial_range_ ? partial_range_->end() : first_free_offset(end_, encoded.size());
  file.write(start, encoded);
  std::uint64_t at = start;
  for (const Chunk& chunk : chunks) {
    if (chunk.size > 0) index_.set(chunk.slot, {std::exchange(at, at + chunk.size), chunk.size});
  }
  if (partial_range_) {
    partial_range_->size += encoded.size();
  } else {
    end_ = at;
  }
  return {start, encoded.size()};
}

std::string LiveShard::path() {
  const std::scoped_lock lock(mutex_);
  return path_;
}

bool LiveShard::publish_entries(std::int64_t first, std::int64_t last) {
  const std::scoped_lock lock(mutex_);
  if (path_.empty()) return false;
  const ScopedChange changing(address_.key);
  os::File file = open_file();
  const std::vector<std::int64_t> slots = slots_of_layers(first, last);
  for (auto run = slots.begin(); run != slots.end();) {
    const auto gap =
        std::adjacent_find(run, slots.end(), [](auto a, auto b) { return b != a + 1; });
    const auto end = gap == slots.end() ? gap : gap + 1;
    write_entries(file, *run, *run + (end - run));
    run = end;
  }
  file.close();
  if (visible_) return false;
  os::make_folders(os::parent(final_path_));
  if (os::rename(path_, final_path_, true) != os::Renamed::done)
    fail(ErrorKind::io, "{}: its folder is gone", final_path_);
  path_ = final_path_;
  visible_ = true;
  call_.counters().objects_written += 1;
  return true;
}

Clock::time_point LiveShard::release_replaced_chunks() {
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  auto last = now;
  for (ReservedRange& reserved : reserved_) {
    if (!reserved.expiry) reserved.expiry = now + reserved.grace;
    last = std::max(last, *reserved.expiry);
  }
  if (const auto partial = std::exchange(partial_range_, std::nullopt);
      partial && partial->size > 0) {
    const auto offset_of = [](const ReservedRange& reserved) { return reserved.range.offset; };
    reserved_.insert(std::ranges::upper_bound(reserved_, partial->offset, {}, offset_of),
                     {.range = *partial});
  }
  return last;
}

}  // namespace headrace::streaming
