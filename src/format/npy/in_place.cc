#include "format/npy/in_place.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/file_lock.h"

namespace headrace {
namespace {

// Runs with gaps up to this size are coalesced into one read-modify-write, which is cheaper than a
// system call for each run.
constexpr std::size_t kMaxGap = 2 * kKiB;
// These two bound one such write, and together make up InPlaceWriter::kMemory.
constexpr std::size_t kMaxSpanSize = 256 * kKiB;
constexpr std::size_t kMaxRuns = 8192;
// The interval between tries for the file's lock, which is held for only one write at a time.
constexpr auto kLockRetryInterval = std::chrono::microseconds(200);

}  // namespace

InPlaceWriter::InPlaceWriter(const Metadata& metadata, std::int64_t first, const Dims& strides,
                             Call& call)
    : metadata_(metadata),
      value_size_(metadata.type.size),
      first_(first),
      strides_(strides),
      target_(open_npy_values(metadata, call)),
      path_(os::canonical(target_.file.path())),
      networked_(os::file_system(path_).networked) {}

void InPlaceWriter::write(const Box& box, Bytes values, Call& call) {
  // The mutex costs little, since the kernel serialises writes to one file anyway.
  const std::scoped_lock lock(mutex_);
  std::optional<FileLock> file_lock;
  while (!(file_lock = FileLock::try_take(path_, networked_))) call.sleep(kLockRetryInterval);
  if (!networked_) return write_runs(box, values, call);
  // Other machines see a write once the file is synced, and this one sees theirs once it is opened.
  target_ = open_npy_values(metadata_, call);
  write_runs(box, values, call);
  target_.file.sync();
}

void InPlaceWriter::drop_cached() {
  const std::scoped_lock lock(mutex_);
  if (written_end_ == 0) return;
  if (const auto file = os::File::open(path_))
    file->drop_cached({written_start_, written_end_ - written_start_});
}

void InPlaceWriter::write_runs(const Box& box, Bytes values, Call& call) {
  // The fastest axes form one contiguous run, as far as they leave no gap. The other axes enumerate
  // the runs.
  std::int64_t length = 1;
  Dims extents;
  Dims steps;
  const Dims order = slowest_first(strides_);
  for (int i = order.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    if (box.extent(axis) == 1) continue;
    if (extents.rank() == 0 && strides_[axis] == length) {
      length *= box.extent(axis);
    } else {
      extents.insert(0, box.extent(axis));
      steps.insert(0, strides_[axis]);
    }
  }
  const std::size_t run = length * value_size_;
  const std::int64_t corner = first_ + dot(box.lo, strides_);
  runs_.clear();
  Dims at(extents.rank(), 0);
  for (std::int64_t left = extents.product(); left > 0; --left) {
    const std::uint64_t offset = target_.offset + (corner + dot(at, steps)) * value_size_;
    if (!runs_.empty() &&
        (offset - runs_.back() - run > kMaxGap || offset + run - runs_.front() > kMaxSpanSize ||
         runs_.size() == kMaxRuns)) {
      call.check();
      values = flush(values, run);
    }
    runs_.push_back(offset);
    for (int i = at.rank() - 1; i >= 0 && ++at[i] == extents[i]; --i) at[i] = 0;
  }
  flush(values, run);
}

Bytes InPlaceWriter::flush(Bytes values, std::size_t run) {
  const std::uint64_t start = runs_.front();
  Bytes data = values.first(run);
  if (runs_.size() > 1) {
    span_.reserve(kMaxSpanSize);
    span_.resize(runs_.back() + run - start);
    if (target_.file.read(start, span_) != span_.size()) {
      fail(ErrorKind::changed, "{}: was cut short while it was being written", target_.file.path());
    }
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      std::memcpy(&span_[runs_[i] - start], &values[i * run], run);
    }
    data = span_;
  }
  target_.file.write(start, data);
  written_start_ = std::min(written_start_, start);
  written_end_ = std::max<std::uint64_t>(written_end_, start + data.size());
  values = values.subspan(runs_.size() * run);
  runs_.clear();
  return values;
}

}  // namespace headrace
