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
constexpr std::int64_t kRawBand = 4 * kMiB;
constexpr std::int64_t kCompressedBand = 1 * kMiB;
// Bounds the list of segments that opening one chunk builds.
constexpr std::int64_t kMostStripsInBand = 1024;
// The same bound for a later page, whose segments may be far smaller than the first page's.
constexpr std::int64_t kMostParts = 1 << 16;
// Segments with gaps up to this size are read in one request. Writers align their segments, or
// frame them with a few bytes.
constexpr std::uint64_t kLargestGap = 64;
// If RowsPerStrip exceeds the image's height, a strip is accepted as padded to it only up to this
// size.
constexpr std::int64_t kLargestPadded = 4 * kMiB;

bool is_raw(const Page& page) { return page.coding.compression == Compression::none; }

Extents cell_of(const Page& page) {
  Extents cell = page.segment;
  if (!page.tiled) {
    const auto row = static_cast<std::int64_t>(page.row());
    const std::int64_t strip = cell[1];
    const std::int64_t rows = is_raw(page) ? kRawBand / row : kCompressedBand / row / strip * strip;
    cell[1] = std::min(std::clamp(rows, is_raw(page) ? 1 : strip, kMostStripsInBand * strip),
                       page.pixels.extents[1]);
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (page.pixels.extents[axis] == 1) cell[axis] = 1;
  }
  return cell;
}

bool is_sparse(const Part& part) { return part.range == ByteRange(); }

// Throws if a segment is too short or lies outside the file. Trims an uncompressed one to the bytes
// that it needs.
void check_part(const OpenPage& open, Part& part, Call& call) {
  if (is_sparse(part)) return;
  const Page& page = open.page;
  const std::uint64_t least =
      is_raw(page) ? part.extents[0] * part.extents[1] * page.stored_row() : 1;
  if (part.range.offset == 0 || part.range.size < least) {
    fail(ErrorKind::damaged,
         "{}: its {} at byte {} has {}, but needs at least {} (interrupted write?)",
         open.file.name(), page.tiled ? "tile" : "strip", part.range.offset,
         counted(part.range.size, "byte"), least);
  }
  if (is_raw(page)) part.range.size = least;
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

PageCut::PageCut(const Page& first, const Metadata& metadata)
    : first_(first),
      swapped_(metadata.swapped),
      fill_(metadata.fill.value().begin(), metadata.fill.value().end()),
      cell_(cell_of(first)),
      first_codec_(segment_codec(first, swapped_)) {
  if (swapped_) swap_bytes(fill_, first.type.swap_size());
  for (int axis = 0; axis < 3; ++axis)
    along_[axis] = ceil_div(first.pixels.extents[axis], cell_[axis]);
  CodecPointer codec = first_codec_;
  if (cell_ != first.segment && (first.tiled || !is_raw(first))) {
    // This codec has no parts. It only tells the planner what each chunk's own codec will cost.
    codec = composite_chunk_codec(composite_of(first, codec, cell_));
  }
  const bool bare = codec == first_codec_ && is_raw(first) && first.plain();
  codecs_ = Chain(bare ? std::vector<CodecPointer>() : std::vector{codec}, size_of(cell_));
}

std::string PageCut::name(std::int64_t chunk) const {
  if (first_.tiled) return fmt::format("tile {}", chunk);
  const Place place = place_of(chunk);
  return fmt::format("rows {} to {}", place.corner[1], place.corner[1] + place.extents[1] - 1);
}

OpenPage PageCut::admit(File& file, std::uint64_t directory) const {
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
    parts *=
        static_cast<double>(ceil_div(std::min(cell_[axis], own.extents[axis]), page.segment[axis]));
  }
  if (parts > kMostParts) {
    file.refuse(ErrorKind::unsupported,
                "has strips or tiles over {} times smaller than the array's first", kMostParts);
  }
  const bool alike =
      own == wanted && page.coding == first_.coding && page.segment == first_.segment;
  CodecPointer codec = alike ? first_codec_ : segment_codec(page, swapped_);
  return {file.container(), std::move(page), std::move(codec)};
}

std::uint64_t PageCut::stored_size(const Page& page, std::int64_t chunk, Table table) const {
  const Place place = place_of(chunk);
  double size = 0;
  for (const Part& part : parts_of(page, place, table)) {
    if (is_sparse(part)) continue;
    // A segment that lies in several chunks counts for the first.
    const bool starts_here = std::ranges::min(part.corner) >= 0;
    size = std::max(size + (starts_here ? static_cast<double>(part.range.size) : 0), 1.0);
  }
  return static_cast<std::uint64_t>(std::min(size, 0x1p60));
}

StoredObject PageCut::open(const OpenPage& open, std::int64_t chunk, Table table,
                           const OpenOptions& options, Call& call) const {
  const Page& page = open.page;
  const Place place = place_of(chunk);
  std::vector<Part> parts = parts_of(page, place, table);
  if (std::ranges::all_of(parts, is_sparse)) return {};
  for (Part& part : parts) check_part(open, part, call);

  StoredObject stored;
  CodecPointer codec = open.codec;
  Extents extents = place.extents;
  CompositeChunk composite = composite_of(page, codec, extents);
  if (!page.tiled && is_raw(page) && extents[0] == 1 && extents[2] == page.segment[2] &&
      std::ranges::none_of(parts, is_sparse)) {
    stored.object = coalesce_rows(page, parts, extents[1]).open(open.file, options, call);
  } else if (page.segment == cell_ && parts.front().extents == cell_ &&
             composite.padded_rows <= cell_[1]) {
    stored.object = open.file.slice(parts.front().range, options, call);
    extents = cell_;
  } else {
    RangeCoalescer segments(kLargestGap);
    for (Part& part : parts) {
      if (!is_sparse(part)) part.range = segments.add(part.range);
    }
    stored.object = std::move(segments).open(open.file, options, call);
    composite.parts = std::move(parts);
    codec = composite_chunk_codec(std::move(composite));
  }
  if (codec != first_codec_ || extents != cell_) {
    const bool bare =
        codec == open.codec && is_raw(page) && page.plain() && page.coding.big_endian == swapped_;
    stored.codecs.emplace(bare ? std::vector<CodecPointer>() : std::vector{codec},
                          size_of(extents));
  }
  return stored;
}

PageCut::Place PageCut::place_of(std::int64_t chunk) const {
  Place place;
  for (int axis = 2; axis >= 0; --axis) {
    place.corner[axis] = chunk % along_[axis] * cell_[axis];
    place.extents[axis] = std::min(cell_[axis], first_.pixels.extents[axis] - place.corner[axis]);
    chunk /= along_[axis];
  }
  place.layer = chunk;
  return place;
}

std::vector<Part> PageCut::parts_of(const Page& page, const Place& place, Table table) const {
  const Extents along = page.segments_along();
  const Extents& size = page.segment;
  const Extents& corner = place.corner;
  const auto first = [&](int axis) { return corner[axis] / size[axis]; };
  const auto end = [&](int axis) {
    return ceil_div(corner[axis] + place.extents[axis], size[axis]);
  };
  std::vector<Part> parts;
  for (std::int64_t z = first(0); z < end(0); ++z) {
    for (std::int64_t y = first(1), y_end = end(1); y < y_end; ++y) {
      for (std::int64_t x = first(2); x < end(2); ++x) {
        const std::int64_t number = ((place.layer * along[0] + z) * along[1] + y) * along[2] + x;
        parts.push_back(
            {table(number),
             {z * size[0] - corner[0], y * size[1] - corner[1], x * size[2] - corner[2]},
             page.extents_of(number)});
      }
    }
  }
  return parts;
}

CompositeChunk PageCut::composite_of(const Page& page, CodecPointer codec,
                                     const Extents& extents) const {
  const bool may_pad = !page.tiled && !is_raw(page);
  const bool modest = page.rows_per_strip <= kLargestPadded / static_cast<std::int64_t>(page.row());
  return {.codec = std::move(codec),
          .extents = extents,
          .pixel_size = size_of({1, 1, 1}),
          .segment_size = size_of(page.segment),
          .padded_rows = !may_pad ? 0
                         : modest ? page.rows_per_strip
                                  : page.segment[1],
          .fill = fill_};
}

std::size_t PageCut::size_of(const Extents& extents) const {
  return extents[0] * extents[1] * extents[2] * first_.pixels.interleaved() * first_.type.size;
}

}  // namespace headrace::tiff
