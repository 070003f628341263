#include "engine/source/spill.h"

#include <algorithm>

#include "engine/view/view_source.h"
#include "plan/steps.h"
#include "runtime/parallel_for.h"

namespace headrace {
namespace {

// One decoded chunk in a scratch file.
class ScratchInput final : public Input {
 public:
  ScratchInput(const os::File& file, ByteRange range) : file_(file), range_(range) {}

  std::uint64_t size() const override { return range_.size; }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    const MutableBytes out = workspace.buffer(Workspace::Use::input, range.size);
    if (file_.read(range_.offset + range.offset, out) != out.size()) {
      fail(ErrorKind::io, "{}: ends early", file_.path());
    }
    return out;
  }

 private:
  const os::File& file_;
  ByteRange range_;
};

std::size_t chunk_size_of(const ArrayRegion& region) {
  return static_cast<std::size_t>(region.grid.chunks.product()) * region.metadata->type.size;
}

// The piece's bytes from `offset` within its chunk, up to `end`. Byte planes are joined, and then
// the result may end earlier.
Bytes unshuffled(const Piece& piece, std::size_t offset, std::size_t end, const DataType& type,
                 Workspace& workspace) {
  if (!piece.split) return {piece.planes[0] + (offset - piece.offset), end - offset};
  const std::size_t count = std::min(end - offset, kWriteBatch) / type.size;
  const MutableBytes joined = workspace.buffer(Workspace::Use::encoded, count * type.size);
  copy_values({.planes = {joined.data()}, .strides = Dims(1, static_cast<std::int64_t>(type.size))},
              {.planes = piece.planes,
               .split = true,
               .offset = static_cast<std::int64_t>((offset - piece.offset) / type.size),
               .strides = Dims(1, 1)},
              Dims(1, static_cast<std::int64_t>(count)), type);
  return joined;
}

}  // namespace

Spill::Spill(ChunkedSource& source, const Schedule& schedule, std::string folder)
    : source_(source),
      region_(source.region()),
      schedule_(schedule),
      folder_(std::move(folder)),
      file_count_(static_cast<std::size_t>(schedule.concurrency.workers)) {}

void Spill::begin(const Box& slab) {
  arrays_.clear();
  grids_.clear();
  std::uint64_t size = 0;
  std::size_t count = 0;
  for_each_layout(region_, slab, [&](const StoredStep& step) {
    arrays_.push_back({step.ordinal(), size, count, grids_.size()});
    const Box chunks = step.region.window.cells(step.box, step.region.grid.chunks);
    for (const Dims& dims : {chunks.lo, c_strides(chunks.shape())})
      grids_.insert(grids_.end(), dims.begin(), dims.end());
    const auto volume = static_cast<std::size_t>(chunks.volume());
    count += volume;
    size += ceil_div(volume, file_count_) * chunk_size_of(step.region);
  });
  std::ranges::sort(arrays_, {}, &SpilledArray::ordinal);
  states_ = std::vector<std::atomic<ChunkState>>(count);
  short_extents_.clear();
  // Preallocating must not fill the holes of chunks that are absent, or of which little is needed.
  std::int64_t stored = 0;
  Walk steps = source_.stored_steps(slab);
  for (Box step; steps.next(step);) stored += step.volume();
  const bool dense =
      stored == slab.volume() && size * file_count_ <= schedule_.scratch + schedule_.scratch / 16;
  while (files_.size() < std::min(file_count_, count)) {
    const os::File& file = files_.emplace_back(os::File::temporary(folder_));
    file.resize(size);
    if (dense) file.preallocate({0, size});
  }
}

// Closing a file frees its space, and its dirty pages are never written. Truncating it would not
// do, because ext4 writes a truncated file out in full when it is closed.
void Spill::end(Call& call) {
  parallel_for(files_.size(), files_.size(), call, [&](std::size_t at) { files_[at].close(); });
  files_.clear();
}

Spill::ChunkPlace Spill::place_of(const StoredStep& step, const Dims& chunk) const {
  const SpilledArray& array =
      *std::ranges::lower_bound(arrays_, step.ordinal(), {}, &SpilledArray::ordinal);
  const std::int64_t* const first = &grids_[array.grid];
  std::size_t number = 0;
  for (int axis = 0; axis < chunk.rank(); ++axis)
    number += (chunk[axis] - first[axis]) * first[chunk.rank() + axis];
  const std::size_t index = array.first_index + number;
  return {index, files_[index % file_count_],
          array.offset + number / file_count_ * chunk_size_of(step.region)};
}

void Spill::mark(std::size_t index, ChunkState state) {
  // Steps that share a chunk may disagree, and then it is unreadable.
  ChunkState expected = ChunkState::absent;
  std::atomic<ChunkState>& noted = states_[index];
  if (!noted.compare_exchange_strong(expected, state) && expected != state)
    noted = ChunkState::unreadable;
}

void Spill::mark_unreadable(const StoredStep& step, const Box& box) {
  step.region.window.for_each_cell(box, step.region.grid.chunks,
                                   [&](const Box& /*part*/, const Dims& chunk) {
                                     mark(place_of(step, chunk).index, ChunkState::unreadable);
                                   });
}

void Spill::write_step(const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
  const auto write = [&](StoredSource& array, const StoredStep& own, PrefetchBuffer* buffer) {
    write_array(array, own, buffer, workspace);
  };
  if (source_.with_array(step, fetched, write)) return;
  for_each_layout(region_, step, [&](const StoredStep& own) { mark_unreadable(own, own.box); });
}

void Spill::write_array(StoredSource& array, const StoredStep& step, PrefetchBuffer* fetched,
                        Workspace& workspace) {
  Counters& counters = workspace.call().counters();
  const auto stored = [&](const Box& part, const Dims& chunk, const ChunkInput& input) {
    const ChunkPlace place = place_of(step, chunk);
    const ChunkEncoding encoding = input.encoding(step.region.metadata->codecs);
    const Chain& codecs = encoding.codecs;
    if (encoding.extents != nullptr) {
      const std::scoped_lock lock(mutex_);
      short_extents_[place.index] = encoding.extents->to_shape();
    }
    array.decoder().with_wanted_ranges(part, chunk, encoding, [&](const WantedRanges& wanted) {
      const auto write = [&](const Piece& piece) {
        if (!codecs.codecs().empty()) counters.bytes_decoded += piece.size;
        const std::size_t end = std::min(wanted.end, piece.offset + piece.size);
        for (std::size_t at = wanted.next(piece.offset); at < end;) {
          const Bytes values = unshuffled(piece, at, end, step.region.metadata->type, workspace);
          place.file.write(place.offset + at, values);
          counters.bytes_spilled += values.size();
          at += values.size();
        }
      };
      array.naming_errors(chunk, [&] { codecs.scan(input, wanted, write, workspace); });
    });
    mark(place.index, ChunkState::spilled);
  };
  const auto absent = [](const Box& /*box*/) {};
  const auto unreadable = [&](const Box& box) { mark_unreadable(step, box); };
  array.for_each_chunk(step.box, fetched, {stored, absent, unreadable}, workspace);
}

Walk Spill::steps(const Box& tile) const {
  if (!may_hold(tile)) return Walk::whole(tile);
  if (!region_.metadata->view) return {tile, region_.window, schedule_.spilled.steps};
  return view_steps(region_, tile,
                    [](ArrayDesc& desc, std::size_t size) { desc = spilled_desc(desc, size); });
}

void Spill::read(const Box& step, PrefetchBuffer* /*fetched*/, Receiver& receiver,
                 Workspace& workspace) {
  if (!may_hold(step)) return receiver.absent(step);
  for_each_layout(region_, step, [&](const StoredStep& own) {
    own.deliver(receiver, [&](Receiver& to) { read_array(own, to, workspace); });
  });
}

void Spill::read_array(const StoredStep& step, Receiver& receiver, Workspace& workspace) const {
  const ArrayRegion& region = step.region;
  const ChunkDecoder decoder(region);
  const Chain raw_codecs({}, chunk_size_of(region));
  region.window.for_each_cell(
      step.box, region.grid.chunks, [&](const Box& part, const Dims& chunk) {
        const ChunkPlace place = place_of(step, chunk);
        const ChunkState state = states_[place.index];
        if (state == ChunkState::absent) return receiver.absent(part);
        if (state == ChunkState::unreadable) return receiver.unreadable(part);
        const auto short_chunk = short_extents_.find(place.index);
        std::optional<Dims> extents;
        if (short_chunk != short_extents_.end()) extents.emplace(short_chunk->second);
        const std::size_t size =
            extents ? extents->product() * region.metadata->type.size : raw_codecs.size();
        decoder.place(part, chunk, {raw_codecs, extents ? &*extents : nullptr},
                      ScratchInput(place.file, {place.offset, size}), receiver, workspace);
      });
}

}  // namespace headrace
