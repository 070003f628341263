#include "format/tiff/page_chunker.h"

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "codec/tiff/codecs.h"
#include "format/tiff/page.h"
#include "store/pinned_file.h"

namespace headrace::tiff {
namespace {

// Presents several ranges of a file as one object. Neighbouring ranges are coalesced, so that one
// request reads them.
class RangeCoalescer {
 public:
  // Ranges with up to `gap` bytes between them are joined with those bytes.
  explicit RangeCoalescer(std::uint64_t gap) : gap_(gap) {}

  // Returns where the range lies in the object.
  ByteRange add(ByteRange range);
  bool empty() const { return runs_.empty(); }
  // As PinnedFile::slice().
  std::unique_ptr<Object> open(const PinnedFile& file, const OpenOptions& options, Call& call) &&;

  struct Run {
    std::uint64_t start;  // In the object.
    ByteRange range;
  };

 private:
  std::uint64_t gap_;
  std::vector<Run> runs_;
};

class CoalescedObject final : public Object {
 public:
  CoalescedObject(std::unique_ptr<Object> file, std::vector<RangeCoalescer::Run> runs)
      : file_(std::move(file)), runs_(std::move(runs)) {}

  std::uint64_t size() const override { return runs_.back().start + runs_.back().range.size; }
  std::string tag() const override { return file_->tag(); }
  std::string version() const override { return file_->version(); }
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    for (auto run = std::ranges::upper_bound(runs_, offset, {}, &RangeCoalescer::Run::start) - 1;
         !out.empty(); ++run) {
      const std::uint64_t skip = offset - run->start;
      const std::size_t size = std::min<std::uint64_t>(out.size(), run->range.size - skip);
      file_->read(run->range.offset + skip, out.first(size), call);
      out = out.subspan(size);
      offset += size;
    }
  }

 private:
  std::unique_ptr<Object> file_;
  std::vector<RangeCoalescer::Run> runs_;
};

ByteRange RangeCoalescer::add(ByteRange range) {
  if (runs_.empty()) {
    runs_.push_back({0, range});
  } else if (Run& last = runs_.back();
             range.offset >= last.range.end() && range.offset - last.range.end() <= gap_) {
    last.range.size = range.end() - last.range.offset;
  } else {
    runs_.push_back({last.start + last.range.size, range});
  }
  return {runs_.back().start + range.offset - runs_.back().range.offset, range.size};
}

std::unique_ptr<Object> RangeCoalescer::open(const PinnedFile& file, const OpenOptions& options,
                                             Call& call) && {
  if (runs_.size() == 1) return file.slice(runs_.front().range, options, call);
  auto object =
      std::make_unique<CoalescedObject>(file.slice({0, file.size()}, {}, call), std::move(runs_));
  const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
  object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
  return object;
}

using Part = CompositeChunk::Part;

// Strips are often 8 KiB, which is too little for a request, so they are grouped into bands of
// about these decoded sizes. Larger bands need fewer requests, and smaller ones give more
// parallelism.
constexpr std::int64_t kRawBandSize = 4 * kMiB;
constexpr std::int64_t kCompressedBandSize = 1 * kMiB;
// Bounds the list of segments that opening one chunk builds.
constexpr std::int64_t kMaxStripsInBand = 1024;
// The same bound for a later page, whose segments may be far smaller than the first page's.
constexpr std::int64_t kMaxParts = 1 << 16;
// Segments with gaps up to this size are read in one request. Writers align their segments, or
// frame them with a few bytes.
constexpr std::uint64_t kMaxGap = 64;
// If RowsPerStrip exceeds the image's height, a strip is accepted as padded to it only up to this
// size.
constexpr std::int64_t kMaxPaddedStripSize = 4 * kMiB;

bool is_raw(const Page& page) { return page.coding.compression == Compression::none; }

Extents chunk_extents_of(const Page& page) {
  Extents chunk_extents = page.segment;
  if (!page.tiled) {
    const auto row = static_cast<std::int64_t>(page.row());
    const std::int64_t strip = chunk_extents[1];
    // A compressed strip can only be decoded whole, so a band holds a whole number of them.
    const std::int64_t min_rows = is_raw(page) ? 1 : strip;
    const std::int64_t rows =
        is_raw(page) ? kRawBandSize / row : kCompressedBandSize / row / strip * strip;
    chunk_extents[1] =
        std::min(std::clamp(rows, min_rows, kMaxStripsInBand * strip), page.pixels.extents[1]);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (page.pixels.extents[axis] == 1) chunk_extents[axis] = 1;
  }
  return chunk_extents;
}

bool is_sparse(const Part& part) { return part.range == ByteRange(); }

// Throws if a segment is too short or lies outside the file. Trims an uncompressed one to the bytes
// that it needs.
void check_part(const OpenPage& open, Part& part, Call& call) {
  if (is_sparse(part)) return;
  const Page& page = open.page;
  const std::uint64_t min_size =
      is_raw(page) ? part.extents[0] * part.extents[1] * page.stored_row() : 1;
  if (part.range.offset == 0 || part.range.size < min_size) {
    fail(ErrorKind::damaged,
         "{}: its {} at byte {} has {}, but needs at least {} (interrupted write?)",
         open.file.name(), page.tiled ? "tile" : "strip", part.range.offset,
         counted(part.range.size, "byte"), min_size);
  }
  if (is_raw(page)) part.range.size = min_size;
  const std::uint64_t size = open.file.size();
  // slice() throws here, with the message that all formats use.
  if (part.range.offset > size || part.range.size > size - part.range.offset) {
    open.file.slice(part.range, {}, call);
  }
}

// Selects just the chunk's own rows of uncompressed strips, which then need no CompositeChunk.
RangeCoalescer coalesce_rows(const Page& page, const std::vector<Part>& parts,
                             std::int64_t height) {
  RangeCoalescer rows(0);
  for (const Part& part : parts) {
    const std::int64_t first = std::max<std::int64_t>(-part.corner[1], 0);
    const std::int64_t end = std::min(part.extents[1], height - part.corner[1]);
    rows.add({part.range.offset + first * page.stored_row(), (end - first) * page.stored_row()});
  }
  return rows;
}

}  // namespace

PageChunker::PageChunker(const Page& first, const Metadata& metadata)
    : first_(first),
      swapped_(metadata.swapped),
      fill_(metadata.fill.value().begin(), metadata.fill.value().end()),
      chunk_extents_(chunk_extents_of(first)),
      first_codec_(segment_codec(first, swapped_)) {
  if (swapped_) swap_bytes(fill_, first.type.swap_size());
  for (int axis = 0; axis < 3; ++axis)
    along_[axis] = ceil_div(first.pixels.extents[axis], chunk_extents_[axis]);
  CodecPointer codec = first_codec_;
  if (chunk_extents_ != first.segment && (first.tiled || !is_raw(first))) {
    // This codec has no parts. It only tells the planner what each chunk's own codec will cost.
    codec = composite_chunk_codec(composite_of(first, codec, chunk_extents_));
  }
  const bool needs_no_codec = codec == first_codec_ && is_raw(first) && first.plain();
  codecs_ = Chain(needs_no_codec ? std::vector<CodecPointer>() : std::vector{codec},
                  size_of(chunk_extents_));
}

std::string PageChunker::name(std::int64_t chunk) const {
  if (first_.tiled) return fmt::format("tile {}", chunk);
  const ChunkBox box = box_of(chunk);
  return fmt::format("rows {} to {}", box.corner[1], box.corner[1] + box.extents[1] - 1);
}

OpenPage PageChunker::open_page(File& file, std::uint64_t directory) const {
  Page page = read_page(file, file.directory(directory));
  const Pixels& own = page.pixels;
  const Pixels& wanted = first_.pixels;
  if (own.extents != wanted.extents || own.samples != wanted.samples ||
      own.planar != wanted.planar || page.type != first_.type) {
    file.refuse(ErrorKind::damaged, "has a page of {}, but the array's first has {}",
                describe(page), describe(first_));
  }
  double parts = 1;
  for (int axis = 0; axis < 3; ++axis) {
    parts *= static_cast<double>(
        ceil_div(std::min(chunk_extents_[axis], own.extents[axis]), page.segment[axis]));
  }
  if (parts > kMaxParts) {
    file.refuse(ErrorKind::unsupported,
                "has strips or tiles over {} times smaller than the array's first", kMaxParts);
  }
  const bool same_layout =
      own == wanted && page.coding == first_.coding && page.segment == first_.segment;
  CodecPointer codec = same_layout ? first_codec_ : segment_codec(page, swapped_);
  return {file.pinned_file(), std::move(page), std::move(codec)};
}

std::uint64_t PageChunker::stored_size(const Page& page, std::int64_t chunk, Table table) const {
  const ChunkBox box = box_of(chunk);
  double size = 0;
  for (const Part& part : parts_of(page, box, table)) {
    if (is_sparse(part)) continue;
    // A segment that lies in several chunks counts for the first.
    const bool starts_here = std::ranges::min(part.corner) >= 0;
    size = std::max(size + (starts_here ? static_cast<double>(part.range.size) : 0), 1.0);
  }
  return static_cast<std::uint64_t>(std::min(size, 0x1p60));
}

StoredObject PageChunker::open(const OpenPage& open, std::int64_t chunk, Table table,
                               const OpenOptions& options, Call& call) const {
  const Page& page = open.page;
  const ChunkBox box = box_of(chunk);
  std::vector<Part> parts = parts_of(page, box, table);
  if (std::ranges::all_of(parts, is_sparse)) return {};
  for (Part& part : parts) check_part(open, part, call);

  StoredObject stored;
  CodecPointer codec = open.codec;
  Extents extents = box.extents;
  CompositeChunk composite = composite_of(page, codec, extents);
  if (!page.tiled && is_raw(page) && extents[0] == 1 && extents[2] == page.segment[2] &&
      std::ranges::none_of(parts, is_sparse)) {
    stored.object = coalesce_rows(page, parts, extents[1]).open(open.file, options, call);
  } else if (page.segment == chunk_extents_ && parts.front().extents == chunk_extents_ &&
             composite.padded_rows <= chunk_extents_[1]) {
    stored.object = open.file.slice(parts.front().range, options, call);
    extents = chunk_extents_;
  } else {
    RangeCoalescer segments(kMaxGap);
    for (Part& part : parts) {
      if (!is_sparse(part)) part.range = segments.add(part.range);
    }
    stored.object = std::move(segments).open(open.file, options, call);
    composite.parts = std::move(parts);
    codec = composite_chunk_codec(std::move(composite));
  }
  if (codec != first_codec_ || extents != chunk_extents_) {
    const bool needs_no_codec =
        codec == open.codec && is_raw(page) && page.plain() && page.coding.big_endian == swapped_;
    stored.codecs.emplace(needs_no_codec ? std::vector<CodecPointer>() : std::vector{codec},
                          size_of(extents));
  }
  return stored;
}

PageChunker::ChunkBox PageChunker::box_of(std::int64_t chunk) const {
  ChunkBox box;
  for (int axis = 2; axis >= 0; --axis) {
    box.corner[axis] = chunk % along_[axis] * chunk_extents_[axis];
    box.extents[axis] =
        std::min(chunk_extents_[axis], first_.pixels.extents[axis] - box.corner[axis]);
    chunk /= along_[axis];
  }
  box.layer = chunk;
  return box;
}

std::vector<Part> PageChunker::parts_of(const Page& page, const ChunkBox& box, Table table) const {
  const Extents along = page.segments_along();
  const Extents& size = page.segment;
  const Extents& corner = box.corner;
  const auto first = [&](int axis) { return corner[axis] / size[axis]; };
  const auto end = [&](int axis) { return ceil_div(corner[axis] + box.extents[axis], size[axis]); };
  std::vector<Part> parts;
  for (std::int64_t z = first(0); z < end(0); ++z) {
    for (std::int64_t y = first(1), y_end = end(1); y < y_end; ++y) {
      for (std::int64_t x = first(2); x < end(2); ++x) {
        const std::int64_t number = ((box.layer * along[0] + z) * along[1] + y) * along[2] + x;
        parts.push_back(
            {table(number),
             {z * size[0] - corner[0], y * size[1] - corner[1], x * size[2] - corner[2]},
             page.extents_of(number)});
      }
    }
  }
  return parts;
}

CompositeChunk PageChunker::composite_of(const Page& page, CodecPointer codec,
                                         const Extents& extents) const {
  const bool may_pad = !page.tiled && !is_raw(page);
  const bool padding_is_small =
      page.rows_per_strip <= kMaxPaddedStripSize / static_cast<std::int64_t>(page.row());
  std::int64_t padded_rows = 0;
  if (may_pad) padded_rows = padding_is_small ? page.rows_per_strip : page.segment[1];
  return {.codec = std::move(codec),
          .extents = extents,
          .pixel_size = size_of({1, 1, 1}),
          .segment_size = size_of(page.segment),
          .padded_rows = padded_rows,
          .fill = fill_};
}

std::size_t PageChunker::size_of(const Extents& extents) const {
  return extents[0] * extents[1] * extents[2] * first_.pixels.interleaved() * first_.type.size;
}

}  // namespace headrace::tiff
