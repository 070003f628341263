#include "engine/source/spill.h"

namespace headrace {
namespace {

// One decoded chunk in the scratch file.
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

}  // namespace

Spill::Spill(StoredSource& source, const ReadPlan& read_plan, const std::string& folder)
    : source_(source),
      region_(source.region()),
      read_plan_(read_plan),
      raw_codecs_({}, region_.metadata->codecs.size()),
      folder_(folder),
      file_(os::File::temporary(folder)) {}

void Spill::begin(const Box& slab) {
  // Closing the previous slab's file frees its space, and its dirty pages are never written.
  // Truncating it would not do, because ext4 writes a truncated file out in full when it is closed.
  if (!states_.empty()) file_ = os::File::temporary(folder_);
  const Box chunks = region_.window.cells(slab, region_.grid.chunks);
  strides_ = c_strides(chunks.shape());
  first_index_ = dot(chunks.lo, strides_);
  states_ = std::vector<std::atomic<ChunkState>>(static_cast<std::size_t>(chunks.volume()));
  short_extents_.clear();
  file_.resize(states_.size() * raw_codecs_.size());
}

void Spill::mark(const Dims& chunk, ChunkState state) {
  // Steps that share a chunk may disagree, and then it is unreadable.
  ChunkState expected = ChunkState::absent;
  std::atomic<ChunkState>& noted = states_[index_of(chunk)];
  if (!noted.compare_exchange_strong(expected, state) && expected != state)
    noted = ChunkState::unreadable;
}

void Spill::write_step(const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
  Counters& counters = workspace.call().counters();
  const auto stored = [&](const Box& part, const Dims& chunk, const ChunkInput& input) {
    const std::uint64_t start = index_of(chunk) * raw_codecs_.size();
    const ChunkEncoding encoding = input.encoding(region_.metadata->codecs);
    const Chain& codecs = encoding.codecs;
    if (encoding.extents != nullptr) {
      const std::scoped_lock lock(mutex_);
      short_extents_[index_of(chunk)] = *encoding.extents;
    }
    source_.decoder().with_wanted_ranges(part, chunk, encoding, [&](const WantedRanges& wanted) {
      const auto write = [&](const Piece& piece) {
        if (!codecs.codecs().empty()) counters.bytes_decoded += piece.size;
        const std::size_t from = wanted.next(piece.offset);
        const std::size_t to = std::min(wanted.end, piece.offset + piece.size);
        if (from >= to) return;
        file_.write(start + from, {piece.planes[0] + (from - piece.offset), to - from});
        counters.bytes_spilled += to - from;
      };
      source_.naming_errors(chunk, [&] { codecs.scan(input, wanted, write, workspace); });
    });
    mark(chunk, ChunkState::spilled);
  };
  const auto absent = [](const Box& /*box*/) {};
  const auto unreadable = [&](const Box& box) {
    region_.window.for_each_cell(
        box, region_.grid.chunks,
        [&](const Box& /*part*/, const Dims& chunk) { mark(chunk, ChunkState::unreadable); });
  };
  source_.for_each_chunk(step, fetched, {stored, absent, unreadable}, workspace);
}

Walk Spill::steps(const Box& tile) const {
  return may_hold(tile) ? Walk(tile, region_.window, read_plan_.steps) : Walk::whole(tile);
}

void Spill::read(const Box& step, PrefetchBuffer* /*fetched*/, Receiver& receiver,
                 Workspace& workspace) {
  if (!may_hold(step)) return receiver.absent(step);
  region_.window.for_each_cell(step, region_.grid.chunks, [&](const Box& part, const Dims& chunk) {
    const ChunkState state = states_[index_of(chunk)];
    if (state == ChunkState::absent) return receiver.absent(part);
    if (state == ChunkState::unreadable) return receiver.unreadable(part);
    const auto short_chunk = short_extents_.find(index_of(chunk));
    const Dims* const extents =
        short_chunk == short_extents_.end() ? nullptr : &short_chunk->second;
    const std::size_t size =
        extents == nullptr ? raw_codecs_.size() : extents->product() * region_.metadata->type.size;
    const ScratchInput input(file_, {index_of(chunk) * raw_codecs_.size(), size});
    source_.decoder().place(part, chunk, {raw_codecs_, extents}, input, receiver, workspace);
  });
}

}  // namespace headrace
