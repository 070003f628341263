#include "format/tiff/series_locator.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/fingerprint.h"
#include "base/function_ref.h"
#include "base/lru_cache.h"
#include "base/per_process.h"
#include "format/tiff/descriptions.h"
#include "format/tiff/file_set.h"
#include "format/tiff/page_chunker.h"

namespace headrace::tiff {
namespace {

// One array's share of a process-wide LRU cache of parsed directories and segment tables.
// Thread-safe. A forked child starts with an empty cache, so it never meets a lock that its parent
// held.
class ParsedCache {
 public:
  // In bytes, for all arrays together. It trades memory against parsing pages again. No entry
  // counts as more than a quarter of it.
  static constexpr std::size_t kCapacity = 4 * kMiB;

  using Key = std::pair<std::int64_t, std::int64_t>;

  ParsedCache();
  ParsedCache(const ParsedCache&) = delete;
  ParsedCache& operator=(const ParsedCache&) = delete;
  ~ParsedCache();

  // Calls `parse` on a miss, and `weigh` for the size of its result. Only threads that want the
  // same entry wait for that.
  template <typename Parse, typename Weigh>
  auto get(Key key, const Parse& parse, const Weigh& weigh) const {
    using T = decltype(parse());
    return std::static_pointer_cast<const T>(find(key, [&]() -> Value {
      const auto parsed = std::make_shared<const T>(parse());
      return {parsed, weigh(*parsed)};
    }));
  }

 private:
  using Value = std::pair<std::shared_ptr<const void>, std::size_t>;

  std::shared_ptr<const void> find(Key key, FunctionRef<Value()> parse) const;

  std::uint64_t owner_;
};

// Roughly what the cache's own bookkeeping takes for an entry.
constexpr std::size_t kEntryOverhead = 256;

// The entries of all arrays, by owner and then by key.
struct ParsedEntries {
  using Cache = LoadingCache<std::pair<std::uint64_t, ParsedCache::Key>, void>;

  Cache cache{ParsedCache::kCapacity, kEntryOverhead};
};

constinit std::atomic<std::uint64_t> next_owner = 0;

ParsedCache::ParsedCache() : owner_(next_owner++) {}

ParsedCache::~ParsedCache() {
  per_process<ParsedEntries>().cache.erase_range({owner_, {INT64_MIN, INT64_MIN}},
                                                 {owner_, {INT64_MAX, INT64_MAX}});
}

std::shared_ptr<const void> ParsedCache::find(Key key, FunctionRef<Value()> parse) const {
  return per_process<ParsedEntries>().cache.get({owner_, key}, [&] {
    auto [value, size] = parse();
    // A huge table must stay cached, or it would be parsed again for each of its strips.
    return ParsedEntries::Cache::Loaded{std::move(value), std::min(size, kCapacity / 4)};
  });
}

// A page's segment table is read and cached in blocks of this many entries, so that a huge table is
// never held whole.
constexpr std::int64_t kSheetSize = 1024;
// An estimate of what a PinnedFile, a Page and a codec hold: their strings, and the file's first
// bytes.
constexpr std::size_t kParsedOverhead = 2560;
// Each table block costs requests, so a remote file with more of them is listed without reading its
// tables.
constexpr std::int64_t kMostRemoteSheets = 8;

// A page, and one block of its segment table.
struct Sheet {
  OpenPage open;
  // Added to each offset, for an image that has no directory of its own: see Pages::stride.
  std::uint64_t shift = 0;
  std::vector<ByteRange> ranges = {};
};

std::size_t weight_of(const Pages& pages) {
  return kParsedOverhead + 8 * pages.directories.capacity();
}

// A chunk's number is its plane's number times the chunks in a plane, plus its number within the
// plane. In the cache, {plane, index} is a table block, and {-1, file} is a secondary file's Pages.
class SeriesLocator final : public Locator {
 public:
  SeriesLocator(Series series, PageFinder find_pages, PageCut cut, const Grid& grid)
      : own_(std::make_shared<Pages>(std::move(series.pages))),
        runs_(std::move(series.runs)),
        others_(own_->file.store(), std::move(series.others)),
        find_pages_(std::move(find_pages)),
        cut_(std::move(cut)),
        grid_(grid),
        planes_(grid.objects_along.product() / cut_.chunks()),
        segments_(series.first.segments()) {}

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    Cursor cursor(*this, number / cut_.chunks(), call);
    if (!cursor.stored()) return {};
    const auto table = [&](std::int64_t segment) { return cursor.range(segment); };
    StoredObject stored = cut_.open(cursor.page(), number % cut_.chunks(), table, options, call);
    if (stored.codecs && stored.codecs->size() < cut_.codecs().size()) {
      stored.extents = grid_.extents_within(number);
    }
    return stored;
  }

  std::optional<std::string> name(std::int64_t number) const override {
    const std::int64_t plane = number / cut_.chunks();
    const Run* const run = run_of(plane);
    const bool own = run == nullptr || run->file == Run::kOwnFile;
    return fmt::format("{}{}, {}", own ? own_->file.name() : others_.name(run->file),
                       planes_ > 1 ? fmt::format(", plane {}", plane) : "",
                       cut_.name(number % cut_.chunks()));
  }

  void list(Visitor visit, Call& call) const override {
    const bool costly =
        own_->file.remote() && planes_ * ceil_div(segments_, kSheetSize) > kMostRemoteSheets;
    if (others_.size() > 0 || costly) return list_unread(visit, call);
    for (const Run& run : runs_) {
      for (std::int64_t plane = run.plane; plane < run.plane + run.count; ++plane) {
        list_plane(plane, visit, call);
      }
    }
  }

  std::string version(Call& call) const override {
    std::uint64_t sum = 0;
    const auto add = [&](std::int64_t file, std::uint64_t size, std::string_view version) {
      sum += fingerprint(fmt::format("{} {} {}", others_.name(file), size, version));
    };
    others_.list_objects(add, call);
    return fmt::format("{} {}", own_->file.checked_version(call), sum);
  }

  std::size_t memory() const override {
    const double all = static_cast<double>(planes_ + others_.size()) *
                       static_cast<double>(2 * kParsedOverhead + 20 * segments_);
    // A list of pages may be larger than the size that the cache counts for it.
    const std::size_t heavy = others_.size() > 0 ? 4 * weight_of(*own_) : 0;
    return static_cast<std::size_t>(std::min<double>(all, ParsedCache::kCapacity)) + heavy +
           16 * others_.size();
  }

 private:
  // Looks up the segments of one plane.
  class Cursor {
   public:
    Cursor(const SeriesLocator& locator, std::int64_t plane, Call& call)
        : locator_(locator),
          plane_(plane),
          call_(call),
          first_(locator.first_sheet(plane, call)),
          current_(first_) {}

    bool stored() const { return first_ != nullptr; }
    const OpenPage& page() const { return first_->open; }
    ByteRange range(std::int64_t segment) {
      if (segment / kSheetSize != index_) {
        current_ = locator_.sheet(plane_, segment / kSheetSize, *first_, call_);
        index_ = segment / kSheetSize;
      }
      const ByteRange range = current_->ranges[segment % kSheetSize];
      return {range.offset + first_->shift, range.size};
    }

   private:
    const SeriesLocator& locator_;
    std::int64_t plane_;
    Call& call_;
    std::shared_ptr<const Sheet> first_;
    std::shared_ptr<const Sheet> current_;
    std::int64_t index_ = 0;
  };

  const Run* run_of(std::int64_t plane) const {
    const auto after = std::ranges::upper_bound(runs_, plane, {}, &Run::plane);
    if (after == runs_.begin()) return nullptr;
    const Run& run = *(after - 1);
    return plane < run.plane + run.count ? &run : nullptr;
  }

  std::shared_ptr<const Pages> pages_of(std::int64_t file, Call& call) const {
    if (file == Run::kOwnFile) return own_;
    const auto parse = [&] {
      File other(others_.open(file, call), File::Role::further, call);
      return find_pages_(other);
    };
    return cache_.get({-1, file}, parse, weight_of);
  }

  // Null if the plane was never stored.
  std::shared_ptr<const Sheet> first_sheet(std::int64_t plane, Call& call) const {
    const Run* const run = run_of(plane);
    if (run == nullptr) return nullptr;
    const std::shared_ptr<const Pages> pages = pages_of(run->file, call);
    const std::int64_t page = run->page + plane - run->plane;
    if (page >= pages->count()) refuse_missing_page(pages->file, pages->count(), page);
    const std::uint64_t directory = pages->directories[pages->stride > 0 ? 0 : page];
    if (directory == 0) return nullptr;
    return cached(plane, 0, [&] {
      File file(pages->file, File::Role::further, call);
      Sheet sheet = {cut_.admit(file, directory), page * pages->stride};
      sheet.ranges = read_segments(file, sheet.open.page, 0, kSheetSize);
      return sheet;
    });
  }

  std::shared_ptr<const Sheet> sheet(std::int64_t plane, std::int64_t index, const Sheet& first,
                                     Call& call) const {
    return cached(plane, index, [&] {
      File file(first.open.file, File::Role::further, call);
      return Sheet{first.open, first.shift,
                   read_segments(file, first.open.page, index * kSheetSize, kSheetSize)};
    });
  }

  std::shared_ptr<const Sheet> cached(std::int64_t plane, std::int64_t index,
                                      FunctionRef<Sheet()> parse) const {
    return cache_.get({plane, index}, parse, [](const Sheet& sheet) {
      return kParsedOverhead + sheet.ranges.size() * sizeof(ByteRange) +
             3 * sheet.open.page.coding.jpeg_tables.size();
    });
  }

  void list_plane(std::int64_t plane, Visitor visit, Call& call) const {
    const std::int64_t base = plane * cut_.chunks();
    std::int64_t chunk = 0;
    try {
      Cursor cursor(*this, plane, call);
      const auto table = [&](std::int64_t segment) { return cursor.range(segment); };
      for (; chunk < cut_.chunks() && cursor.stored(); ++chunk) {
        call.check();
        const std::uint64_t size = cut_.stored_size(cursor.page().page, chunk, table);
        if (size > 0) visit(base + chunk, std::min(size, own_->file.size()));
      }
    } catch (const Error& error) {
      // List the remaining chunks as stored, so that reading them reports the error.
      if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
      for (; chunk < cut_.chunks(); ++chunk) visit(base + chunk, 0);
    }
  }

  // Lists every chunk as stored, without reading any table. Each file's whole size is attributed to
  // its first chunk.
  void list_unread(Visitor visit, Call& call) const {
    std::vector<std::uint64_t> sizes(1 + others_.size());
    sizes.front() = own_->file.size();
    others_.list_objects(
        [&](std::int64_t file, std::uint64_t size, std::string_view) { sizes[1 + file] = size; },
        call);
    for (const Run& run : runs_) {
      const std::int64_t end = (run.plane + run.count) * cut_.chunks();
      for (std::int64_t number = run.plane * cut_.chunks(); number < end; ++number) {
        if (number % 4096 == 0) call.check();
        visit(number, std::exchange(sizes[1 + run.file], 0));
      }
    }
  }

  std::shared_ptr<const Pages> own_;
  std::vector<Run> runs_;
  FileSet others_;
  PageFinder find_pages_;
  PageCut cut_;
  Grid grid_;
  std::int64_t planes_;
  std::int64_t segments_;  // Of the first page.
  ParsedCache cache_;
};

}  // namespace

void lay_out_series(Series series, PageFinder find_pages, Metadata& metadata) {
  const Pixels& pixels = series.first.pixels;
  PageCut cut(series.first, metadata);
  const std::array cell = {std::int64_t{1}, cut.cell()[0], cut.cell()[1], cut.cell()[2],
                           pixels.interleaved()};
  const std::optional<std::array<int, 5>> axes = page_axes(series.shape, pixels);
  HEADRACE_ASSERT(axes.has_value());
  Shape chunks(series.shape.size(), 1);
  for (std::size_t own = 0; own < cell.size(); ++own) {
    if ((*axes)[own] >= 0) chunks[(*axes)[own]] = cell[own];
  }
  metadata.grid =
      Grid(series.shape, chunks, chunks, metadata.order, metadata.order, metadata.type.size);
  metadata.codecs = cut.codecs();
  metadata.real_chunks = series.first.tiled;
  metadata.locator = std::make_shared<SeriesLocator>(std::move(series), std::move(find_pages),
                                                     std::move(cut), metadata.grid);
}

}  // namespace headrace::tiff
