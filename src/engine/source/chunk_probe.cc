#include "engine/source/chunk_probe.h"

#include "base/input_limits.h"
#include "engine/source/prefetch_buffer.h"
#include "engine/source/string_arena.h"
#include "engine/view/leaf_walk.h"

namespace headrace {
namespace {

// For a smaller chunk, knowing its block size would not change the plan.
constexpr std::size_t kMinChunkSizeToProbe = 128 * kKiB;

double mean_length(const Chain& codecs, const Input& input, Workspace& workspace) {
  constexpr std::size_t kSize = sizeof(std::string_view);
  double mean = 0;
  const auto measure = [&](const Piece& piece) {
    const Dims count(1, static_cast<std::int64_t>(piece.size / kSize));
    mean += mean_length({.planes = piece.planes, .strides = Dims(1, kSize)}, count) *
            static_cast<double>(piece.size) / static_cast<double>(codecs.size());
  };
  const auto all = [](std::size_t offset) { return offset; };
  codecs.scan(input,
              {.size = codecs.size(), .value_size = kSize, .end = codecs.size(), .next = all},
              measure, workspace);
  return mean;
}

using ChunkProbe = FunctionRef<void(const Chain& codecs, const Input& input, Workspace& workspace)>;

// Runs `probe` on the object's first chunk, or on its largest, using at most `memory` bytes.
void probe_chunk(const ArrayRegion& region, std::int64_t number, bool largest, std::uint64_t memory,
                 ChunkProbe probe, Call& call) {
  try {
    Budget budget;
    MemoryReservation reservation(budget, memory, 0, call);
    Workspace workspace(reservation, call);
    PrefetchBuffer fetched;
    fetched.object = open_object(*region.store, *region.metadata, number, {}, call);
    std::optional<ByteRange> chosen;
    for (std::int64_t slot = 0; slot < region.grid.slots() && (largest || !chosen); ++slot) {
      const auto range = fetched.object->find(slot);
      if (range && (!chosen || range->size > chosen->size)) chosen = range;
    }
    if (!chosen) return;
    const ChunkInput input(fetched, *chosen);
    probe(input.encoding(region.metadata->codecs).codecs, input, workspace);
  } catch (const Error& error) {
    // Other errors are ignored, since the job itself will meet and report them.
    if (error.kind() == ErrorKind::interrupted) throw;
  }
}

// Takes the measurements of a view's first array for all of them.
ArrayDesc probe_view_desc(const ArrayRegion& view, const ObjectListing& found, Call& call) {
  ArrayDesc desc = view.desc();
  LeafWalk walk(view, view.all());
  if ((found.listed && !found.first_object) || !walk.next()) return desc;
  const Array array = walk.leaf().open(call);
  const ArrayRegion first = walk.mapping().region(*array.state().store, array.state().metadata);
  const ArrayDesc probed = probe_array_desc(
      first, desc.variable ? list_objects(first, /*details=*/true, 0, call) : ObjectListing(),
      call);
  if (desc.codec.grain == first.desc().codec.grain) desc.codec.grain = probed.codec.grain;
  desc.characters = probed.characters;
  desc.max_characters = probed.max_characters;
  return desc;
}

}  // namespace

ArrayDesc probe_array_desc(const ArrayRegion& region, const ObjectListing& found, Call& call) {
  if (region.metadata->view) return probe_view_desc(region, found, call);
  ArrayDesc desc = region.desc();
  const Chain& codecs = region.metadata->codecs;
  const bool has_blocks =
      !desc.raw && desc.codec.can_decode_part && codecs.size() >= kMinChunkSizeToProbe;
  if (!(has_blocks || desc.variable) || desc.index_size > kMiB ||
      (found.listed && !found.first_object)) {
    return desc;
  }
  const std::int64_t first = found.first_object.value_or(object_at(region, 0));
  if (!desc.variable) {
    const auto measure = [&](const Chain& own, const Input& input, Workspace& workspace) {
      if (&own == &codecs) desc.codec.grain = codecs.grain(input, workspace);
    };
    probe_chunk(region, first, /*largest=*/false, kMiB, measure, call);
    return desc;
  }
  const auto measure_into = [&](double& characters, std::int64_t object, bool largest) {
    const auto measure = [&](const Chain& own, const Input& input, Workspace& workspace) {
      characters = kStringLengthMargin * mean_length(own, input, workspace);
    };
    probe_chunk(region, object, largest, call.memory_limit() / 2, measure, call);
  };
  measure_into(desc.characters, first, /*largest=*/false);
  if (found.largest_size > 0) {
    // This upper bound remains if the chunk is too large even to be probed.
    desc.max_characters = static_cast<double>(kMaxStringChunkSize * sizeof(std::string_view)) /
                          static_cast<double>(codecs.size());
    measure_into(desc.max_characters, found.largest_object, /*largest=*/true);
  }
  return desc;
}

}  // namespace headrace
