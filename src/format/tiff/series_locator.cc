#include "format/tiff/series_locator.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/fingerprint.h"
#include "base/function_ref.h"
#include "format/parsed_cache.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"
#include "format/tiff/page_chunker.h"

namespace headrace::tiff {
namespace {

// A page's segment table is read and cached in blocks of this many entries, so that a huge table is
// never held whole.
constexpr std::int64_t kTableBlockSize = 1024;
// An estimate of what a PinnedFile, a Page and a codec hold: their strings, and the file's first
// bytes.
constexpr std::size_t kParsedOverhead = 2560;
// Each table block costs requests, so a remote file with more of them is listed without reading its
// tables.
constexpr std::int64_t kMaxRemoteTableBlocks = 8;

// A page, and one block of its segment table.
struct TableBlock {
  OpenPage open;
  // Added to each offset, for an image that has no directory of its own: see Pages::stride.
  std::uint64_t shift = 0;
  std::vector<ByteRange> ranges = {};
};

std::size_t memory_of(const Pages& pages) {
  return kParsedOverhead + 8 * pages.directories.capacity();
}

// A chunk's number is its plane's number times the chunks in a plane, plus its number within the
// plane. In the cache, {plane, index} is a table block, and {-1, file} is a secondary file's Pages.
class SeriesLocator final : public Locator {
 public:
  SeriesLocator(Series series, PageChunker chunker, const Grid& grid)
      : primary_(std::make_shared<Pages>(std::move(series.pages))),
        runs_(std::move(series.runs)),
        other_files_(primary_->file.store(), std::move(series.other_files)),
        find_pages_(std::move(series.find_pages)),
        chunker_(std::move(chunker)),
        grid_(grid),
        planes_(grid.objects_along.product() / chunker_.chunks()),
        segments_(series.first.segments()) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    Cursor cursor(*this, number / chunker_.chunks(), call);
    if (!cursor.stored()) return {};
    const auto table = [&](std::int64_t segment) { return cursor.range(segment); };
    StoredObject stored =
        chunker_.open(cursor.page(), number % chunker_.chunks(), table, options, call);
    if (stored.codecs && stored.codecs->size() < chunker_.codecs().size()) {
      stored.extents = grid_.extents_within(number);
    }
    return stored;
  }

  std::optional<std::string> name(std::int64_t number) const override {
    const std::int64_t plane = number / chunker_.chunks();
    const Run* const run = run_of(plane);
    const bool primary = run == nullptr || run->file == Run::kPrimaryFile;
    return fmt::format("{}{}, {}", primary ? primary_->file.name() : other_files_.name(run->file),
                       planes_ > 1 ? fmt::format(", plane {}", plane) : "",
                       chunker_.name(number % chunker_.chunks()));
  }

  void list(Visitor visit, Call& call) const override {
    const bool costly = primary_->file.remote() &&
                        planes_ * ceil_div(segments_, kTableBlockSize) > kMaxRemoteTableBlocks;
    if (other_files_.size() > 0 || costly) return list_without_tables(visit, call);
    for (const Run& run : runs_) {
      for (std::int64_t plane = run.plane; plane < run.plane + run.count; ++plane) {
        list_plane(plane, visit, call);
      }
    }
  }

  std::string version(Call& call) const override {
    std::uint64_t sum = 0;
    const auto add = [&](std::int64_t file, std::uint64_t size, std::string_view version) {
      sum += fingerprint(fmt::format("{} {} {}", other_files_.name(file), size, version));
    };
    other_files_.list_objects(add, call);
    return fmt::format("{} {}", primary_->file.checked_version(call), sum);
  }

  std::size_t memory() const override {
    const double all = static_cast<double>(planes_ + other_files_.size()) *
                       static_cast<double>(2 * kParsedOverhead + 20 * segments_);
    // A list of pages may be larger than the size that the cache counts for it.
    const std::size_t page_lists = other_files_.size() > 0 ? 4 * memory_of(*primary_) : 0;
    return static_cast<std::size_t>(std::min<double>(all, ParsedCache::kCapacity)) + page_lists +
           16 * other_files_.size();
  }

 private:
  // Looks up the segments of one plane.
  class Cursor {
   public:
    Cursor(const SeriesLocator& locator, std::int64_t plane, Call& call)
        : locator_(locator),
          plane_(plane),
          call_(call),
          first_(locator.first_block(plane, call)),
          current_(first_) {}

    bool stored() const { return first_ != nullptr; }
    const OpenPage& page() const { return first_->open; }
    ByteRange range(std::int64_t segment) {
      if (segment / kTableBlockSize != index_) {
        current_ = locator_.block(plane_, segment / kTableBlockSize, *first_, call_);
        index_ = segment / kTableBlockSize;
      }
      const ByteRange range = current_->ranges[segment % kTableBlockSize];
      return {range.offset + first_->shift, range.size};
    }

   private:
    const SeriesLocator& locator_;
    std::int64_t plane_;
    Call& call_;
    std::shared_ptr<const TableBlock> first_;
    std::shared_ptr<const TableBlock> current_;
    std::int64_t index_ = 0;
  };

  const Run* run_of(std::int64_t plane) const {
    const auto after = std::ranges::upper_bound(runs_, plane, {}, &Run::plane);
    if (after == runs_.begin()) return nullptr;
    const Run& run = *(after - 1);
    return plane < run.plane + run.count ? &run : nullptr;
  }

  std::shared_ptr<const Pages> pages_of(std::int64_t file, Call& call) const {
    if (file == Run::kPrimaryFile) return primary_;
    const auto parse = [&] {
      File other(other_files_.open(file, call), File::Role::secondary, call);
      return find_pages_(other);
    };
    return cache_.get({-1, file}, parse, memory_of);
  }

  // Null if the plane was never stored.
  std::shared_ptr<const TableBlock> first_block(std::int64_t plane, Call& call) const {
    const Run* const run = run_of(plane);
    if (run == nullptr) return nullptr;
    const std::shared_ptr<const Pages> pages = pages_of(run->file, call);
    const std::int64_t page = run->page + plane - run->plane;
    if (page >= pages->count()) refuse_missing_page(pages->file, pages->count(), page);
    const std::uint64_t directory = pages->directories[pages->stride > 0 ? 0 : page];
    if (directory == 0) return nullptr;
    return cached(plane, 0, [&] {
      File file(pages->file, File::Role::secondary, call);
      TableBlock block = {chunker_.open_page(file, directory), page * pages->stride};
      block.ranges = read_segments(file, block.open.page, 0, kTableBlockSize);
      return block;
    });
  }

  std::shared_ptr<const TableBlock> block(std::int64_t plane, std::int64_t index,
                                          const TableBlock& first, Call& call) const {
    return cached(plane, index, [&] {
      File file(first.open.file, File::Role::secondary, call);
      return TableBlock{
          first.open, first.shift,
          read_segments(file, first.open.page, index * kTableBlockSize, kTableBlockSize)};
    });
  }

  std::shared_ptr<const TableBlock> cached(std::int64_t plane, std::int64_t index,
                                           FunctionRef<TableBlock()> parse) const {
    return cache_.get({plane, index}, parse, [](const TableBlock& block) {
      return kParsedOverhead + block.ranges.size() * sizeof(ByteRange) +
             3 * block.open.page.coding.jpeg_tables.size();
    });
  }

  void list_plane(std::int64_t plane, Visitor visit, Call& call) const {
    const std::int64_t base = plane * chunker_.chunks();
    std::int64_t chunk = 0;
    try {
      Cursor cursor(*this, plane, call);
      const auto table = [&](std::int64_t segment) { return cursor.range(segment); };
      for (; chunk < chunker_.chunks() && cursor.stored(); ++chunk) {
        call.check();
        const std::uint64_t size = chunker_.stored_size(cursor.page().page, chunk, table);
        if (size > 0) visit(base + chunk, std::min(size, primary_->file.size()));
      }
    } catch (const Error& error) {
      // List the remaining chunks as stored, so that reading them reports the error.
      if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
      for (; chunk < chunker_.chunks(); ++chunk) visit(base + chunk, 0);
    }
  }

  // Lists every chunk as stored, without reading any table. Each file's whole size is attributed to
  // its first chunk.
  void list_without_tables(Visitor visit, Call& call) const {
    std::vector<std::uint64_t> sizes(1 + other_files_.size());
    sizes.front() = primary_->file.size();
    other_files_.list_objects(
        [&](std::int64_t file, std::uint64_t size, std::string_view) { sizes[1 + file] = size; },
        call);
    for (const Run& run : runs_) {
      const std::int64_t end = (run.plane + run.count) * chunker_.chunks();
      for (std::int64_t number = run.plane * chunker_.chunks(); number < end; ++number) {
        if (number % 4096 == 0) call.check();
        visit(number, std::exchange(sizes[1 + run.file], 0));
      }
    }
  }

  std::shared_ptr<const Pages> primary_;
  std::vector<Run> runs_;
  FileSet other_files_;
  PageFinder find_pages_;
  PageChunker chunker_;
  Grid grid_;
  std::int64_t planes_;
  std::int64_t segments_;  // Of the first page.
  ParsedCache cache_;
};

}  // namespace

void lay_out_series(Series series, Metadata& metadata) {
  const Pixels& pixels = series.first.pixels;
  PageChunker chunker(series.first, metadata);
  const std::array chunk_extents = {std::int64_t{1}, chunker.chunk_extents()[0],
                                    chunker.chunk_extents()[1], chunker.chunk_extents()[2],
                                    pixels.interleaved()};
  const std::optional<std::array<int, 5>> axes = page_axes(series.shape, pixels);
  HEADRACE_ASSERT(axes.has_value());
  Shape chunks(series.shape.size(), 1);
  for (std::size_t page_axis = 0; page_axis < chunk_extents.size(); ++page_axis) {
    const int axis = (*axes)[page_axis];
    if (axis >= 0) chunks[axis] = chunk_extents[page_axis];
  }
  metadata.grid =
      Grid(series.shape, chunks, chunks, metadata.order, metadata.order, metadata.type.size);
  metadata.codecs = chunker.codecs();
  metadata.has_native_chunks = series.first.tiled;
  metadata.locator =
      std::make_shared<SeriesLocator>(std::move(series), std::move(chunker), metadata.grid);
}

}  // namespace headrace::tiff
