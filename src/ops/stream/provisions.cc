#include "ops/stream/provisions.h"

#include <algorithm>
#include <cmath>

#include "base/os.h"
#include "format/shard_index.h"
#include "headrace/text.h"
#include "ops/stream/front_index.h"
#include "ops/stream/outlet.h"
#include "ops/stream/sheet.h"

namespace headrace {
namespace {

// Sizes are doubles here, since those of a layout that is to be refused may overflow.
constexpr double kStreamThread = 384 * kKiB;
constexpr double kStreamSundries = Buffer::kPoolSlack + 2 * kMiB;
// The program's own code and data that the stream has yet to touch.
constexpr double kStreamCodeToCome = 4 * kMiB;
constexpr double kOpenObjectNotes = 2 * kKiB;
constexpr double kSheetNotes = 8 * kKiB;
// Without a limit of its own, a stream takes this much for a backlog, or else three layers.
constexpr double kUsualBacklog = 256 * kMiB;
constexpr int kUsualSheets = 3;
constexpr int kMostSheets = 1024;
constexpr int kRemoteBacklog = 16;
constexpr int kLocalBacklog = 256;

double footprint_of(double size) { return size + 16 * kKiB; }

double layer_size(const Course& course) {
  return static_cast<double>(course.layers.frames()) * static_cast<double>(course.frame_size);
}

// Where the data must reach the disk anyway, the page cache only costs time. A slow codec gains
// too little to be worth workers that wait.
bool gains_by_direct_writes(const Course& course, bool sync) {
  const auto folder = course.store->folder();
  const Chain& codecs = course.metadata.codecs;
  if (!sync || !folder || course.metadata.sharding || codecs.size() < 1 * kMiB ||
      codecs.traits().encode_cost > 1) {
    return false;
  }
  const os::FileSystem disk = os::file_system(*folder);
  return !disk.networked && !disk.in_memory;
}

struct StreamMemory {
  double buffers = 0;
  double overhead = 0;

  double total() const { return buffers + overhead; }
};

StreamMemory memory_of(const Course& course, const Provisions& given) {
  const Metadata& metadata = course.metadata;
  const Chain& codecs = metadata.codecs;
  const auto chunks = static_cast<double>(course.layers.blocks());
  const auto chunk =
      static_cast<double>(Canvas::chunk_stride(codecs.size(), Sheet::style(course, given.direct)));
  const double tile = footprint_of(static_cast<double>(Sheet::tile_size(course)));

  double desk = footprint_of(static_cast<double>(codecs.max_encoded() + kWriteBatch)) +
                static_cast<double>(codecs.traits().encode_memory);
  if (metadata.sharding && !names_front_index(metadata)) desk += kStreamCopyBuffer;
  if (given.scratch) desk += footprint_of(chunk) + tile;
  StreamMemory memory = {
      .buffers = given.workers * desk +
                 given.sheets * (given.scratch ? tile : footprint_of(chunks * chunk)),
      .overhead = (given.workers + 3) * kStreamThread +
                  given.sheets * (kSheetNotes + (given.scratch ? 0 : chunks)) +
                  2 * given.backlog * kOpenObjectNotes};
  if (course.store->remote())
    memory.overhead += 2.0 * given.backlog * (Store::kRequestMemory + 64 * kKiB);
  if (!metadata.sharding) return memory;

  const auto index =
      static_cast<double>(ShardIndex::stored_size(*metadata.sharding, course.grid().slots()));
  const double rows = 2 + given.layers_under_way() * static_cast<double>(course.layers.frames()) /
                              static_cast<double>(course.rows.frames());
  const double spool = course.store->remote() ? 64 * kKiB : 0;
  // Going on from a stored shard, and sealing one, each hold two more indexes for a moment.
  memory.overhead +=
      rows * static_cast<double>(course.rows.blocks()) * (1.01 * index + kOpenObjectNotes + spool) +
      2 * (given.workers + 1) * index;
  return memory;
}

void require_descriptors(const Course& course) {
  const auto needed = static_cast<std::size_t>(course.rows.blocks());
  if (!course.metadata.sharding || names_front_index(course.metadata) ||
      (!course.store->remote() && !course.store->folder()) || needed <= os::open_file_limit() / 2) {
    return;
  }
  fail(ErrorKind::invalid_argument,
       "{}: {} shards would be open at once, which is too many. Use wider shards, or raise the "
       "limit (ulimit -n).",
       course.store->name(), needed);
}

class StreamPlanner {
 public:
  StreamPlanner(std::span<const Course* const> courses, bool reads, Ration& ration)
      : courses_(courses), ration_(ration), options_(ration.call().options()) {
    const Course& finest = *courses.front();
    const bool remote = finest.store->remote();
    fixed_.overhead = kStreamSundries + (remote ? Store::kTransportMemory : 0);
    for (const Course* course : courses) {
      require_descriptors(*course);
      arrays_.push_back({.backlog = remote ? 2 : kLocalBacklog,
                         .direct = gains_by_direct_writes(*course, ration.sync())});
      if (courses.size() > 1)
        fixed_.buffers += footprint_of(2.0 * static_cast<double>(course->frame_size));
    }
    if (reads) {
      fixed_.buffers += footprint_of(static_cast<double>(finest.metadata.codecs.size())) +
                        static_cast<double>(finest.region.side().codec.scan_memory);
    }
    if (options_.whole_process) {
      baseline_ = static_cast<double>(os::resident_memory() + std::max(finest.frame_size, kMiB)) +
                  kStreamCodeToCome;
    }
  }

  StreamPlan plan(const Call& opening) {
    auto limit = static_cast<double>(ration_.limit());
    const double others = baseline_ + static_cast<double>(ration_.budget().lasting());
    spill_to_fit(limit - others);
    // Under a limit that was set, the budget waits for what other streams hold, or refuses.
    const double fixed = limit_was_set() ? baseline_ : others;
    if (memory().total() > limit - fixed) limit = grown_limit(fixed, opening);
    // What shares the default must leave room for the process's other calls.
    const double usual =
        memory().total() + std::max(kUsualBacklog, 1.3 * kUsualSheets * layer_size(*courses_[0]));
    grow(options_.memory ? limit - others : std::min((limit - others) / 2, usual));
    const StreamMemory held = memory();
    return {arrays_, static_cast<std::uint64_t>(limit - baseline_),
            static_cast<std::uint64_t>(held.total()), static_cast<std::uint64_t>(held.overhead)};
  }

 private:
  StreamMemory memory() const {
    StreamMemory sum = fixed_;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const StreamMemory one = memory_of(*courses_[i], arrays_[i]);
      sum.buffers += one.buffers;
      sum.overhead += one.overhead;
    }
    return sum;
  }

  void spill_to_fit(double room) {
    for (std::size_t i = 0; i < arrays_.size() && memory().total() > room; ++i) {
      const double before = memory().total();
      arrays_[i].scratch = "";
      if (memory().total() >= before) {
        arrays_[i].scratch.reset();
      } else if (memory().total() <= room || i + 1 < arrays_.size() || !limit_was_set()) {
        arrays_[i].scratch = scratch_for(*courses_[i]);
      }
    }
  }

  std::string scratch_for(const Course& course) const {
    std::string folder = ration_.scratch();
    const double needed = kUsualSheets * layer_size(course);
    // The array is often on the same disk.
    if (2 * needed > static_cast<double>(os::file_system(os::absolute(folder)).free_bytes)) {
      fail(
          ErrorKind::memory,
          "{}: one layer of chunks has {}, which fits neither in memory nor in {}. Use chunks that "
          "hold fewer frames.",
          course.store->name(), format_size(static_cast<std::uint64_t>(layer_size(course))),
          folder);
    }
    return folder;
  }

  bool limit_was_set() const { return options_.memory || settings().memory_was_set; }

  double grown_limit(double others, const Call& opening) const {
    // The process's size varies a little from run to run, and a minimum that we name must work.
    const double jitter = options_.whole_process ? kMiB : 0;
    const double mebibytes = std::ceil((memory().total() + others + jitter) / kMiB);
    if (limit_was_set() || mebibytes * kMiB > static_cast<double>(os::usable_memory())) {
      fail(ErrorKind::memory,
           "this stream needs at least {:.0f} MiB, and {} is {}. Raise it, or use smaller chunks.",
           mebibytes, options_.whole_process ? "--memory" : "the memory limit",
           format_size(ration_.limit()));
    }
    opening.warn(
        fmt::format("this stream needs {:.0f} MiB of memory, more than the default limit of {}",
                    mebibytes, format_size(ration_.limit())));
    return mebibytes * kMiB;
  }

  // Raises one count in all arrays by turns, each as far as `most` says.
  void raise(int Provisions::* count, double room, FunctionRef<int(std::size_t)> most) {
    for (bool any = true; std::exchange(any, false);) {
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        if (arrays_[i].*count >= most(i)) continue;
        ++(arrays_[i].*count);
        if (memory().total() > room) {
          --(arrays_[i].*count);
          if (i == 0 && arrays_[i].*count > 1) return;
        } else {
          any = true;
        }
      }
    }
  }

  void grow(double room) {
    const int threads = options_.threads.value_or(settings().threads);
    const auto workers = [&](std::size_t i) {
      // The disk should have a write waiting while another ends.
      return (i == 0 ? threads : ceil_div(threads, 4)) + (arrays_[i].direct ? 1 : 0);
    };
    raise(&Provisions::sheets, room, [](std::size_t /*i*/) { return 2; });
    raise(&Provisions::workers, room, workers);
    raise(&Provisions::backlog, room, [](std::size_t /*i*/) { return kRemoteBacklog; });
    raise(&Provisions::sheets, room,
          [&](std::size_t i) { return arrays_[i].scratch ? kUsualSheets : kMostSheets; });
  }

  const std::span<const Course* const> courses_;
  Ration& ration_;
  const RunOptions& options_;
  StreamMemory fixed_;
  double baseline_ = 0;
  std::vector<Provisions> arrays_;
};

}  // namespace

StreamPlan plan_stream(std::span<const Course* const> courses, bool reads, Ration& ration,
                       const Call& opening) {
  return StreamPlanner(courses, reads, ration).plan(opening);
}

}  // namespace headrace
