#include "dataset/vcf_region_index.h"

#include <algorithm>
#include <array>
#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/strings.h"
#include "format/locator.h"
#include "node/array_state.h"

namespace headrace {
namespace {

constexpr std::array kIndexedArrays = {"variant_contig", "variant_position", "variant_length"};

// The columns of the index. A row describes the variants of one contig in one chunk.
enum IndexColumn { kChunk, kContig, kFirstPosition, kLastPosition, kLastEnd, kCount, kColumns };
using IndexRow = std::array<std::int64_t, kColumns>;
// A deque grows without holding its rows twice.
using IndexRows = std::deque<IndexRow>;

// The rows in one chunk of a new index, which is under 1 MiB.
constexpr std::int64_t kRowsInChunk = 16384;

bool holds_integers(const Array& array) {
  return array.type().kind == DataType::Kind::signed_integer ||
         array.type().kind == DataType::Kind::unsigned_integer;
}

// Reads `count` rows of an array of integers.
std::vector<std::int64_t> read_integer_rows(const Array& array, std::int64_t start,
                                            std::int64_t count, Call& call) {
  // One thread holds about one chunk, which the caller's own jobs need as well. So a limit that is
  // too small is left for those to refuse, which name a limit that is enough for everything.
  constexpr std::uint64_t kMinLimit = 1 * kGiB;
  RunOptions run = {.interrupted = [&] { return call.stopped(); }};
  run.memory = std::max(call.memory_limit(), kMinLimit);
  run.threads = 1;

  const DataType& type = array.type();
  Shape shape = array.shape();
  shape[0] = count;
  std::vector<std::int64_t> values(Dims(shape).product());
  const Stats stats = array.read({Slice{start, start + count}}, {values.data(), type, shape}, run);
  call.counters().bytes_read += stats.bytes_read;
  call.counters().read_requests += stats.read_requests;
  // Widens them in place, from the last one on.
  const auto* const packed = reinterpret_cast<const std::byte*>(values.data());
  const auto spare_bits = type.kind == DataType::Kind::signed_integer ? 64 - 8 * type.size : 0;
  for (std::size_t i = values.size(); i-- > 0;) {
    std::int64_t value = 0;
    std::memcpy(&value, packed + i * type.size, type.size);
    values[i] = value << spare_bits >> spare_bits;
  }
  return values;
}

// How many rows of `columns` integers to read at a time.
std::int64_t rows_per_read(std::size_t columns, const Call& call) {
  const std::uint64_t memory = std::clamp<std::uint64_t>(call.memory_limit() / 16, kMiB, 64 * kMiB);
  return static_cast<std::int64_t>(memory / columns / sizeof(std::int64_t));
}

// Visits the rows of the index for chunks of this length, in order.
void for_each_index_row(const VcfArrays& arrays, std::int64_t chunk_length,
                        FunctionRef<void(const IndexRow&)> visit, Call& call) {
  const std::int64_t total = arrays.at(kIndexedArrays[0]).shape()[0];
  const std::int64_t step = rows_per_read(kIndexedArrays.size(), call);
  IndexRow row = {};
  for (std::int64_t start = 0; start < total; start += step) {
    const std::int64_t count = std::min(step, total - start);
    const auto read = [&](const char* name) {
      return read_integer_rows(arrays.at(name), start, count, call);
    };
    const auto contigs = read(kIndexedArrays[0]);
    const auto positions = read(kIndexedArrays[1]);
    const auto lengths = read(kIndexedArrays[2]);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t chunk = (start + i) / chunk_length;
      const std::int64_t position = positions[i];
      // Unsigned, so that damaged values cannot overflow.
      const auto end = static_cast<std::int64_t>(static_cast<std::uint64_t>(position) +
                                                 static_cast<std::uint64_t>(lengths[i]) - 1);
      if (row[kCount] == 0 || chunk != row[kChunk] || contigs[i] != row[kContig]) {
        if (row[kCount] > 0) visit(row);
        row = {chunk, contigs[i], position, position, end, 0};
      }
      row[kFirstPosition] = std::min(row[kFirstPosition], position);
      row[kLastPosition] = std::max(row[kLastPosition], position);
      row[kLastEnd] = std::max(row[kLastEnd], end);
      ++row[kCount];
    }
  }
  if (row[kCount] > 0) visit(row);
}

// Compares a stored index with the right rows, which it is given one at a time.
class IndexComparison {
 public:
  IndexComparison(const Array& stored, Call& call)
      : stored_(stored),
        call_(call),
        agrees_(holds_integers(stored) && stored.shape().size() == 2 &&
                stored.shape()[1] == kColumns) {}

  // A stored row may claim a wider region than its variants have, since that loses none of them.
  void add(const IndexRow& right) {
    agrees_ = agrees_ && next_ < stored_.shape()[0];
    if (!agrees_) return;
    if (next_ % step_ == 0) {
      rows_ = read_integer_rows(stored_, next_, std::min(step_, stored_.shape()[0] - next_), call_);
    }
    const std::int64_t* const row = &rows_[next_++ % step_ * kColumns];
    agrees_ = row[kChunk] == right[kChunk] && row[kContig] == right[kContig] &&
              row[kCount] == right[kCount] && row[kFirstPosition] <= right[kFirstPosition] &&
              row[kLastEnd] >= right[kLastEnd];
  }
  bool agrees() const { return agrees_ && next_ == stored_.shape()[0]; }

 private:
  const Array& stored_;
  Call& call_;
  const std::int64_t step_ = rows_per_read(kColumns, call_);
  bool agrees_;
  std::int64_t next_ = 0;
  std::vector<std::int64_t> rows_;
};

// One chunk of an index in memory, with its numbers narrowed to `value_size` bytes.
class IndexChunk final : public Object {
 public:
  IndexChunk(const IndexRows& rows, std::size_t first, std::size_t count, std::size_t value_size)
      : bytes_(count * kColumns * value_size) {
    std::byte* to = bytes_.data();
    for (std::size_t i = first; i < std::min(first + count, rows.size()); ++i) {
      for (const std::int64_t& value : rows[i]) {
        std::memcpy(std::exchange(to, to + value_size), &value, value_size);
      }
    }
  }

  std::uint64_t size() const override { return bytes_.size(); }
  void read(std::uint64_t offset, MutableBytes out, Call& /*call*/) const override {
    std::ranges::copy(Bytes(bytes_).subspan(offset, out.size()), out.begin());
  }

 private:
  std::vector<std::byte> bytes_;
};

// Serves an index in memory as a stored array. Unlike a View, that has a version, so a copy of it
// can be resumed or made in parts.
class IndexLocator final : public Locator {
 public:
  IndexLocator(IndexRows rows, const Metadata& metadata)
      : rows_(std::move(rows)), grid_(metadata.grid), value_size_(metadata.type.size) {
    for (const IndexRow& row : rows_) {
      version_ = fingerprint(as_text(std::as_bytes(std::span(row))), version_);
    }
  }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    auto chunk =
        std::make_unique<IndexChunk>(rows_, number * grid_.chunks[0], grid_.chunks[0], value_size_);
    chunk->read(0, options.head.first(std::min<std::size_t>(options.head.size(), chunk->size())),
                call);
    return {.object = std::move(chunk)};
  }
  void list(Visitor visit, Call& /*call*/) const override {
    for (std::int64_t number = 0; number < grid_.objects_along.product(); ++number) {
      visit(number, grid_.chunks.product() * value_size_);
    }
  }
  std::string version(Call& /*call*/) const override { return std::to_string(version_); }

 private:
  IndexRows rows_;
  Grid grid_;
  std::size_t value_size_;
  std::uint64_t version_ = 0;
};

// Returns an array like `old` with these rows. It has the type of `old` if they fit in that.
Array index_in_memory(const Array& old, IndexRows rows) {
  const Metadata& like = old.state().metadata;
  DataType type = {DataType::Kind::signed_integer, holds_integers(old) ? like.type.size : 4};
  for (const IndexRow& row : rows) {
    for (const std::int64_t value : row) {
      while (type.size < 8 && (value < 0 ? ~value : value) >> (8 * type.size - 1) != 0) {
        type.size *= 2;
      }
    }
  }
  const Shape shape = {std::ssize(rows), kColumns};
  const Shape chunk = {std::clamp<std::int64_t>(shape[0], 1, kRowsInChunk), kColumns};
  Metadata metadata = {.format = like.format,
                       .type = type,
                       .grid = Grid(shape, chunk, chunk, c_order(2), c_order(2), type.size),
                       .order = c_order(2),
                       .codecs = Chain({}, Dims(chunk).product() * type.size),
                       .keys = like.keys,
                       .has_native_chunks = false,
                       .fill = Fill({}, type),
                       .fill_stated = like.fill_stated,
                       .dims = {"region_index_values", "region_index_fields"},
                       .attributes = like.attributes};
  metadata.locator = std::make_shared<IndexLocator>(std::move(rows), metadata);
  return Array(std::make_shared<Array::State>(
      Array::State{old.location(), Array::Mode::read, old.state().store, std::move(metadata)}));
}

}  // namespace

bool is_vcf_zarr(std::string_view attributes) {
  return parse_json(attributes).contains("vcf_zarr_version");
}

std::int64_t variants_chunk_length(const VcfArrays& arrays) {
  std::int64_t common = 0;
  for (const auto& [name, array] : arrays) {
    const Metadata& metadata = array.state().metadata;
    if (metadata.dims.empty() || metadata.dims[0] != "variants") continue;
    if (name.starts_with("call_")) return metadata.grid.chunks[0];
    common = std::gcd(common, metadata.grid.chunks[0]);
  }
  return common;
}

bool can_index_regions(const VcfArrays& arrays) {
  return std::ranges::all_of(kIndexedArrays, [&](const char* name) {
    const auto found = arrays.find(name);
    return found != arrays.end() && holds_integers(found->second) &&
           found->second.shape().size() == 1 &&
           found->second.shape() == arrays.at(kIndexedArrays[0]).shape();
  });
}

std::optional<Array> updated_region_index(const VcfArrays& arrays, std::int64_t chunk_length,
                                          Call& call) {
  const Array& old = arrays.at(kRegionIndexName);
  IndexComparison comparison(old, call);
  IndexRows rows;
  const auto add = [&](const IndexRow& row) {
    comparison.add(row);
    rows.push_back(row);
    // A small index is never the reason that a limit is too low.
    if (rows.size() * sizeof row <= std::max<std::uint64_t>(call.memory_limit() / 2, kMiB)) return;
    fail(ErrorKind::memory,
         "{}: for chunks of {}, the index does not fit the memory limit. Raise that, or make the "
         "chunks longer.",
         old.state().store->name(), counted(chunk_length, "variant"));
  };
  for_each_index_row(arrays, chunk_length, add, call);
  if (comparison.agrees()) return std::nullopt;
  return index_in_memory(old, std::move(rows));
}

bool has_stale_region_index(const VcfArrays& arrays, Call& call) {
  const std::int64_t chunk_length = variants_chunk_length(arrays);
  if (!arrays.contains(kRegionIndexName) || chunk_length == 0 || !can_index_regions(arrays)) {
    return false;
  }
  IndexComparison comparison(arrays.at(kRegionIndexName), call);
  for_each_index_row(arrays, chunk_length, [&](const IndexRow& row) { comparison.add(row); }, call);
  return !comparison.agrees();
}

}  // namespace headrace
