#include "format/zip/crc_accumulator.h"

#include <zlib.h>

#include <algorithm>
#include <limits>

#include "base/checksum.h"

namespace headrace::zip {
namespace {

// Bounds the memory for an entry that is read at scattered places. Its CRC then goes unchecked.
constexpr std::size_t kMaxRuns = 256;

CrcAccumulator::Run joined(const CrcAccumulator::Run& first, const CrcAccumulator::Run& second) {
  auto crc = static_cast<uLong>(first.crc);
  // In steps, because zlib's lengths may have 32 bits.
  for (std::uint64_t rest = second.range.size; rest > 0;) {
    const auto step = std::min<std::uint64_t>(rest, std::numeric_limits<z_off_t>::max());
    crc = crc32_combine(crc, 0, static_cast<z_off_t>(step));
    rest -= step;
  }
  return {{first.range.offset, first.range.size + second.range.size},
          static_cast<std::uint32_t>(crc) ^ second.crc};
}

}  // namespace

std::optional<CrcAccumulator::Run> CrcAccumulator::add(std::uint64_t offset, Bytes data,
                                                       std::uint64_t end) {
  std::optional<Run> last;
  std::unique_lock lock(mutex_);
  while (runs_.size() < kMaxRuns) {
    const ByteRange gap = first_gap({offset, data.size()});
    if (gap.size == 0) break;
    lock.unlock();
    const std::uint32_t crc = crc32(data.subspan(gap.offset - offset, gap.size));
    lock.lock();
    // Another thread may have added some of it meanwhile.
    if (first_gap(gap) != gap) continue;
    if (const Run run = insert({gap, crc}); run.range.end() == end) last = run;
  }
  return last;
}

ByteRange CrcAccumulator::first_gap(ByteRange within) const {
  std::uint64_t start = within.offset;
  auto next = runs_.upper_bound(start);
  if (next != runs_.end() && next->second.range.offset <= start) start = (next++)->first;
  const std::uint64_t end =
      next == runs_.end() ? within.end() : std::min(within.end(), next->second.range.offset);
  return {start, end - std::min(start, end)};
}

CrcAccumulator::Run CrcAccumulator::insert(Run run) {
  if (const auto before = runs_.find(run.range.offset); before != runs_.end()) {
    run = joined(before->second, run);
    runs_.erase(before);
  }
  const auto after = runs_.upper_bound(run.range.end());
  if (after != runs_.end() && after->second.range.offset == run.range.end()) {
    run = joined(run, after->second);
  }
  return runs_[run.range.end()] = run;
}

}  // namespace headrace::zip
