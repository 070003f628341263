#include "engine/source/prefetch_buffer.h"

#include <algorithm>
#include "runtime/timing.h"

namespace headrace {
namespace {

// Downloading a gap up to this size takes less time than the latency of another request.
constexpr std::uint64_t kMaxCoalescedGap = 256 * kKiB;

}  // namespace

void PrefetchBuffer::note(ByteRange range) {
  if (range.size == 0) return;
  ranges_.push_back({range.offset, unused().first(range.size)});
  used_ += range.size;
}

void PrefetchBuffer::load(ByteRange range, Call& call) {
  if (find(range)) return;
  range.size = std::min<std::uint64_t>(range.size, unused().size());
  if (range.size == 0) return;
  const ScopedTimer timed(call, Work::storage);
  object->object->read(range.offset, unused().first(range.size), call);
  note(range);
}

void PrefetchBuffer::load(std::vector<ByteRange> ranges, Call& call) {
  std::erase_if(ranges, [&](ByteRange range) { return find(range).has_value(); });
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  // Gaps may use only the space that the ranges themselves leave.
  std::uint64_t spare = unused().size();
  for (const ByteRange& range : ranges) spare -= std::min(spare, range.size);
  for (auto next = ranges.begin(); next != ranges.end();) {
    ByteRange run = *next;
    for (++next; next != ranges.end(); ++next) {
      const std::uint64_t gap = next->offset - std::min(next->offset, run.end());
      if (gap > std::min(kMaxCoalescedGap, spare)) break;
      spare -= gap;
      run.size = std::max(run.end(), next->end()) - run.offset;
    }
    load(run, call);
  }
}

std::optional<Bytes> PrefetchBuffer::find(ByteRange range) const {
  for (const BufferedRange& buffered : ranges_) {
    if (range.offset >= buffered.offset && range.end() <= buffered.offset + buffered.bytes.size()) {
      return buffered.bytes.subspan(range.offset - buffered.offset, range.size);
    }
  }
  return std::nullopt;
}

void PrefetchBuffer::forget() {
  ranges_.clear();
  used_ = 0;
}

Bytes PrefetchBuffer::view(ByteRange range, std::uint64_t limit, Workspace& workspace) {
  if (range.size == 0) return {};
  if (read_ahead && range.size <= space_.size() && !find(range)) {
    forget();
    load({range.offset, limit - range.offset}, workspace.call());
  }
  if (const auto found = find(range)) return *found;
  const MutableBytes out = workspace.buffer(Workspace::Use::input, range.size);
  const ScopedTimer timed(workspace.call(), Work::storage);
  object->object->read(range.offset, out, workspace.call());
  return out;
}

void ChunkInput::read(MutableBytes out, Call& call) const {
  if (const auto found = fetched_.find(range_)) {
    std::ranges::copy(*found, out.begin());
  } else if (!out.empty()) {
    const ScopedTimer timed(call, Work::storage);
    fetched_.object->object->read(range_.offset, out, call);
  }
}

}  // namespace headrace
