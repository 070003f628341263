#include "format/n5/block.h"

#include <algorithm>
#include <array>

#include "base/box.h"
#include "base/lfs_pointer.h"
#include "base/strings.h"
#include "headrace/text.h"
#include "kernel/values.h"

namespace headrace {
namespace {

// The block modes that we read. kCounted adds the number of values to the header. A third mode has
// no extents, and holds an arbitrary object.
enum Mode : std::uint16_t { kPlain = 0, kCounted = 1 };

constexpr std::size_t kMaxHeaderSize = 8 + 4 * kMaxRank;

void parse_header(Bytes start, const Metadata& metadata, StoredObject& stored) {
  const Dims& full = metadata.grid.chunks;
  const auto require = [&](std::size_t size) {
    stored.header = size;
    if (start.size() >= size) return;
    if (start.empty()) fail(ErrorKind::damaged, "is empty (interrupted write?)");
    fail(ErrorKind::damaged, "ends within its N5 header (truncated upload?)");
  };
  require(4);
  const auto mode = load_big_endian<std::uint16_t>(start.data());
  const auto rank = load_big_endian<std::uint16_t>(&start[2]);
  if (starts_lfs_pointer(as_text(start))) fail(ErrorKind::damaged, "{}", kLfsPointerCause);
  if ((mode != kPlain && mode != kCounted) || rank != full.rank()) {
    fail(ErrorKind::damaged, "is no block of an array with {}: its header has mode {} and {}",
         counted_axes(full.rank()), mode, counted_axes(rank));
  }
  require(header_size(metadata) + (mode == kCounted ? 4 : 0));
  const Dims extents = each_axis(rank, [&](int axis) {
    return load_big_endian<std::uint32_t>(&start[4 * static_cast<std::size_t>(rank - axis)]);
  });
  for (int axis = 0; axis < rank; ++axis) {
    if (extents[axis] > 0 && extents[axis] <= full[axis]) continue;
    fail(ErrorKind::damaged, "its header gives the extents {}, but a block of this array has {}",
         format_shape(extents.to_shape()), format_shape(full.to_shape()));
  }
  if (mode == kCounted &&
      load_big_endian<std::uint32_t>(&start[stored.header - 4]) != extents.product()) {
    fail(ErrorKind::unsupported, "is a block of variable length, such as a label multiset");
  }
  if (extents == full) return;
  stored.extents = extents;
  stored.codecs.emplace(metadata.codecs.codecs(), extents.product() * metadata.type.size);
}

// Calls visit(row, size) for each row of each plane. `size` is how many of its bytes are kept.
void for_each_row(MutableBytes chunk, std::size_t planes, const Dims& extents, const Dims& kept,
                  FunctionRef<void(MutableBytes, std::size_t)> visit) {
  const int last = extents.rank() - 1;
  const std::size_t unit = chunk.size() / planes / extents.product();
  const std::size_t length = extents[last] * unit;
  Dims at(extents.rank(), 0);
  for (std::size_t start = 0; start < chunk.size(); start += length) {
    bool inside = true;
    for (int axis = 0; axis < last; ++axis) inside = inside && at[axis] < kept[axis];
    visit(chunk.subspan(start, length), inside ? kept[last] * unit : 0);
    for (int axis = last - 1; axis >= 0 && ++at[axis] == extents[axis]; --axis) at[axis] = 0;
  }
}

}  // namespace

std::vector<std::byte> n5_header(const Dims& extents) {
  const int rank = extents.rank();
  std::vector<std::byte> header(4 + 4 * static_cast<std::size_t>(rank));
  store_big_endian(&header[2], static_cast<std::uint16_t>(rank));
  for (int axis = 0; axis < rank; ++axis) {
    store_big_endian(&header[4 * static_cast<std::size_t>(rank - axis)],
                     static_cast<std::uint32_t>(extents[axis]));
  }
  return header;
}

StoredObject open_n5_block(Store& store, const Metadata& metadata, std::int64_t number,
                           const OpenOptions& options, Call& call) {
  std::array<std::byte, kMaxHeaderSize> own;
  const std::size_t longest = header_size(metadata) + 4;
  const MutableBytes head =
      options.head.size() >= longest ? options.head : MutableBytes(own).first(longest);
  StoredObject stored = {.key = metadata.key(number)};
  stored.object = store.open(stored.key, {.head = head}, call);
  if (!stored.object) return stored;
  if (head.data() == own.data())
    std::ranges::copy(head.first(options.head.size()), options.head.begin());
  try {
    parse_header(head.first(std::min<std::uint64_t>(head.size(), stored.object->size())), metadata,
                 stored);
  } catch (const Error& error) {
    rethrow_with_name(store.name(stored.key), error);
  }
  return stored;
}

bool crop_block(MutableBytes& chunk, std::size_t planes, const Dims& extents, const Dims& kept) {
  constexpr std::array<std::byte, 1> kZero = {};
  bool zeros = true;
  for_each_row(chunk, planes, extents, kept, [&](MutableBytes row, std::size_t size) {
    zeros = zeros && (size == row.size() || repeats(row.subspan(size), kZero));
  });
  if (!zeros) return false;
  std::size_t used = 0;
  for_each_row(chunk, planes, extents, kept, [&](MutableBytes row, std::size_t size) {
    std::memmove(chunk.data() + used, row.data(), size);
    used += size;
  });
  chunk = chunk.first(used);
  return true;
}

}  // namespace headrace
