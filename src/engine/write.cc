#include "engine/write.h"

#include <optional>

#include "engine/run_tiles.h"
#include "engine/target/downsampler.h"
#include "engine/target/pass_through.h"
#include "store/retry_on_conflict.h"

namespace headrace {
namespace {

// One run of write_region(). Each tile has up to three phases: load the old values of the chunks
// that the job covers in part, read the source into the tile buffer, and encode. With pass-through
// there is one phase and no tile buffer.
class RegionWriter {
 public:
  RegionWriter(Source& source, SourceFillValue fill, const WriteTarget& target, Executor& executor)
      : source_(source),
        target_(target),
        region_(target.region),
        executor_(executor),
        schedule_(executor.schedule()),
        committer_(target.committer != nullptr
                       ? *target.committer
                       : own_committer_.emplace(*region_.store, executor.jobs().limits().sync(),
                                                schedule_.concurrency.backlog, target.journal,
                                                executor.call(), target.sink)),
        objects_(target, executor.jobs().limits().sync(), committer_, executor.call()),
        chunks_(target, fill, objects_),
        tile_buffers_(static_cast<std::size_t>(schedule_.concurrency.slots)) {
    if (target.coarser != nullptr) {
      downsampler_.emplace(target, fill, chunks_, objects_, executor.jobs().limits().sync(),
                           executor.call());
    }
    executor.on_tick([this] { committer_.tick(); });
    if (merges_journal_gaps()) {
      target.journal->merge_gaps_where([this](std::int64_t start, std::int64_t end) {
        return needs_no_work(target_, start, end) ||
               (downsampler_ && needs_no_work(*target_.coarser, start, end));
      });
    }
  }
  RegionWriter(const RegionWriter&) = delete;
  RegionWriter& operator=(const RegionWriter&) = delete;
  ~RegionWriter() {
    executor_.on_tick({});
    if (merges_journal_gaps()) target_.journal->merge_gaps_where({});
  }

  void run() {
    TileCallbacks work = tile_callbacks();
    work.wanted = [this](const Box& box) { return wanted(box); };
    if (target_.journal != nullptr && target_.journal->earlier().size() > 0) {
      work.finished = [this](const Box& box) {
        return objects_.finished(box) && (!downsampler_ || downsampler_->finished(box));
      };
    }
    run_tiles(region_.all(), downsampler_ ? downsampler_->joint() : region_, source_, work,
              executor_);
    if (!own_committer_) return;
    const auto merge_again = [this](std::int64_t number, ObjectPointer old) {
      objects_.merge_with(unravel(number, region_.grid.objects_along), std::move(old));
      run_tiles(region_.in_object(number), region_, source_, tile_callbacks(), executor_);
    };
    finish_merges(region_, committer_, merge_again, executor_.call());
  }

 private:
  bool merges_journal_gaps() const { return target_.journal != nullptr && target_.runs_alone; }

  // Whether anything in `box` may have to be written or erased.
  bool wanted(const Box& box) const {
    return !chunks_.absence_carries_over() || source_.may_hold(box) ||
           (!target_.fresh && target_.occupancy.may_have_any(region_.objects(box)));
  }

  // Whether none of the objects [start, end), as the journal numbers them, is wanted(). `level` is
  // the target or its coarser level.
  bool needs_no_work(const WriteTarget& level, std::int64_t start, std::int64_t end) const {
    const ArrayRegion& region = level.region;
    const Box all = region.objects(region.all());
    start -= level.first_ordinal;
    end -= level.first_ordinal;
    if (level.written || start < 0 || end > all.volume()) return false;
    const auto corner = [&](const Dims& at) {
      return each_axis(at.rank(), [&](int a) {
        const std::int64_t scale = &level == &target_ ? 1 : target_.halving.factors[a];
        return region.window.first_from(a, (all.lo[a] + at[a]) * region.grid.shards[a]) * scale;
      });
    };
    bool any = false;
    DenseBlock(all.shape(), c_strides(all.shape()))
        .for_each_box(start, end, [&](const Box& objects) {
          Box box = {corner(objects.lo), corner(objects.hi)};
          box.clip(region_.all());
          any = any || wanted(box);
        });
    return !any;
  }

  TileCallbacks tile_callbacks() {
    if (schedule_.method == Schedule::Method::pass_through) {
      return {.phases = [this](Source& source) {
        return std::vector{
            pass_through(dynamic_cast<ChunkedSource&>(source), region_, chunks_, objects_)};
      }};
    }
    const auto begin = [this](const Tile& tile) {
      std::optional<TileBuffer>& tile_buffer = tile_buffers_[tile.slot];
      if (!tile_buffer)
        tile_buffer.emplace(region_, chunks_.chunk_layout(), tile_chunks(),
                            executor_.reservation());
      tile_buffer->begin(tile.box);
    };
    return {.begin = begin, .phases = [this](Source& source) {
              std::vector<Phase> phases;
              if (!target_.fresh && !region_.fills_all(region_.grid.chunks)) {
                phases.push_back(over_chunks(&RegionWriter::load));
              }
              phases.push_back(
                  read_phase(source, [this](int slot) -> Receiver& { return tile_buffer(slot); }));
              phases.push_back(over_chunks(&RegionWriter::encode));
              phases.back().work = Work::encode;
              if (downsampler_) {
                phases.back().run = [this](const Tile& tile, const Box& step,
                                           PrefetchBuffer* /*fetched*/, Workspace& workspace) {
                  downsampler_->encode(step, tile_buffer(tile.slot), workspace);
                };
              }
              return phases;
            }};
  }

  // The schedule counts in the joint grid's chunks if there is a downsampler.
  std::int64_t tile_chunks() const {
    const Dims& planned = (downsampler_ ? downsampler_->joint() : region_).grid.chunks;
    return schedule_.tile_chunks * (planned.product() / region_.grid.chunks.product());
  }

  TileBuffer& tile_buffer(int slot) {
    std::optional<TileBuffer>& held = tile_buffers_[slot];
    HEADRACE_ASSERT(held.has_value());
    return *held;
  }

  // A phase that calls `run` for each step's part of each object that is not finished yet.
  Phase over_chunks(void (RegionWriter::*run)(const Box&, TileBuffer&, Workspace&)) {
    return {
        .steps =
            [this](const Box& tile) { return Walk(tile, region_.window, schedule_.chunk_steps); },
        .run =
            [this, run](const Tile& tile, const Box& step, PrefetchBuffer* /*fetched*/,
                        Workspace& workspace) {
              const auto each = [&](const Box& box, const Dims& object) {
                if (!objects_.finished(object))
                  (this->*run)(box, tile_buffer(tile.slot), workspace);
              };
              region_.window.for_each_cell(step, region_.grid.shards, each);
            }};
  }

  // In load() and encode(), `box` lies within one object.
  void load(const Box& box, TileBuffer& tile_buffer, Workspace& workspace) {
    region_.window.for_each_cell(box, region_.grid.chunks, [&](const Box& part, const Dims& chunk) {
      if (!chunks_.needs_old_values(part)) return;
      chunks_.load(part, chunk, objects_.open(region_.objects(part).lo), tile_buffer, workspace);
    });
  }

  void encode(const Box& box, TileBuffer& tile_buffer, Workspace& workspace) {
    ChunkAppender appender(objects_, region_, workspace);
    region_.window.for_each_cell(box, region_.grid.chunks, [&](const Box& part, const Dims& chunk) {
      appender.enter(chunk);
      chunks_.encode(part, chunk, tile_buffer, appender, workspace);
    });
    appender.finish_chunks();
  }

  Source& source_;
  const WriteTarget& target_;
  const ArrayRegion& region_;
  Executor& executor_;
  const Schedule& schedule_;
  std::optional<Committer> own_committer_;
  Committer& committer_;
  ObjectWriters objects_;
  const ChunkWriter chunks_;
  std::optional<Downsampler> downsampler_;
  std::vector<std::optional<TileBuffer>> tile_buffers_;
};

}  // namespace

Job write_job(const ArrayDesc& source, const WriteTarget& target) {
  const ArrayRegion& region = target.region;
  Job job = {.goal = Job::Goal::write,
             .count = region.count,
             .value_size = region.metadata->type.size,
             .source = source,
             .target = region.desc(),
             .merges = !target.fresh && !region.fills_all(region.grid.shards),
             .held = target.occupancy.memory()};
  // A sink takes each band at once, so no uploads are in flight, wherever its file will end up.
  if (target.sink != nullptr) job.target.remote = false;
  if (target.coarser != nullptr) add_halving(target, job);
  return job;
}

void write_region(Source& source, SourceFillValue fill, const WriteTarget& target,
                  Executor& executor) {
  RegionWriter(source, fill, target, executor).run();
}

// A repeated merge locks the old object from the start where the store allows that, so that a long
// merge is not starved by short ones. Only the calling thread ever waits for such a lock.
void finish_merges(const ArrayRegion& region, Committer& committer,
                   FunctionRef<void(std::int64_t number, ObjectPointer old)> merge, Call& call) {
  for (const std::int64_t number : committer.finish()) {
    const std::string key = region.metadata->key(number);
    retry_on_conflict(*region.store, key, call, [&] {
      ObjectPointer old = open_object(*region.store, *region.metadata, number, {}, call);
      if (old->object && !old->object->try_lock_for_write()) return false;
      call.counters().retries += 1;
      merge(number, std::move(old));
      return committer.finish().empty();
    });
  }
}

}  // namespace headrace
