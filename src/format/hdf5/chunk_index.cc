#include "format/hdf5/chunk_index.h"

#include <algorithm>
#include <array>

namespace headrace::hdf5 {
namespace {

using Corner = std::array<hsize_t, H5S_MAX_RANK + 1>;
using CornerVisitor = FunctionRef<void(const hsize_t* corner, std::uint64_t size)>;

// A listing releases the mutex after this many look-ups, so that other threads can use libhdf5.
constexpr std::int64_t kLookUpsInTurn = 4096;

// Finds a chunk by asking libhdf5 to read it, and intercepting the request that reaches our driver.
// libhdf5's functions for a chunk's address are of no use: they walk the whole index, and some
// versions omit the user block from the address.
std::optional<ChunkPlace> look_up(hid_t dataset, const Dims& corner, Access& access) {
  Corner at = {};
  std::ranges::copy(corner, at.begin());
  std::uint32_t skipped = 0;
  herr_t status = 0;
  char untouched = 0;
  const auto range = access.intercept([&] {
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room = SIZE_MAX;
    status = H5Dread_chunk2(dataset, H5P_DEFAULT, at.data(), &skipped, &untouched, &room);
#else
    status = H5Dread_chunk(dataset, H5P_DEFAULT, at.data(), &skipped, &untouched);
#endif
  });
  if (status >= 0) return ChunkPlace{range.value_or(ByteRange()), skipped};
  // Only the message tells an absent chunk from damage. If a later libhdf5 changes the message, we
  // fail instead of misreading.
  const std::string cause = last_failure();
  if (cause != "chunk address isn't defined" && cause != "storage is not initialized")
    fail_in_library();
  return std::nullopt;
}

// Visits the chunks in the index's order. Returns false, having visited none, if the caller should
// look up each grid position instead.
bool walk(const Storage& storage, hid_t dataset, CornerVisitor visit) {
  const Handle space(H5Dget_space(dataset));
  H5D_chunk_index_t index = H5D_CHUNK_IDX_BTREE;
  checked(H5Dget_chunk_index_type(dataset, &index));
  // The walk gives wrong corners for an extensible array that grows along a later axis.
  if (index == H5D_CHUNK_IDX_EARRAY && !extents_of(space).unlimited[0]) return false;
#if H5_VERSION_GE(1, 14, 0)
  static_cast<void>(storage);
  std::pair<CornerVisitor, Callback> state(visit, {});
  const auto note = [](const hsize_t* corner, unsigned, haddr_t, hsize_t size, void* to) {
    auto* const held = static_cast<decltype(state)*>(to);
    return held->second.run([&] { held->first(corner, size); });
  };
  const herr_t status = H5Dchunk_iter(dataset, H5P_DEFAULT, note, &state);
  state.second.rethrow();
  checked(status);
#else
  // Here each chunk costs a walk from the start of the index, so the time is quadratic. It is
  // chosen only if that beats looking up every position, where a look-up counts as 64 steps.
  hsize_t count = 0;
  checked(H5Dget_num_chunks(dataset, space, &count));
  if (count > 0 && count / 64 > storage.grid.objects_along.product() / count) return false;
  for (hsize_t i = 0; i < count; ++i) {
    Corner corner = {};
    hsize_t size = 0;
    checked(H5Dget_chunk_info(dataset, space, i, corner.data(), nullptr, nullptr, &size));
    visit(corner.data(), size);
  }
#endif
  return true;
}

}  // namespace

// Returns nothing if the chunk that starts at `corner` is not stored. It reads only the nodes of
// the index that lead to the chunk, and we cache none of them.
std::optional<ChunkPlace> find_chunk(const Storage& storage, const Dims& corner, Call& call) {
  std::optional<ChunkPlace> place;
  storage.source.use(Source::Task::brief, call, [&](hid_t dataset, Access& access) {
    place = look_up(dataset, corner, access);
  });
  return place;
}

void list_chunks(const Storage& storage, Locator::Visitor visit, Call& call) {
  const Grid& grid = storage.grid;
  bool walked = false;
  storage.source.use(Source::Task::lengthy, call, [&](hid_t dataset, Access& access) {
    walked = walk(storage, dataset, [&](const hsize_t* corner, std::uint64_t size) {
      access.call().check();
      std::int64_t number = 0;
      for (int axis = 0; axis < storage.own_rank; ++axis) {
        if (std::cmp_greater_equal(corner[axis], storage.shape[axis])) return;
        number +=
            static_cast<std::int64_t>(corner[axis]) / grid.chunks[axis] * grid.object_strides[axis];
      }
      visit(number, size);
    });
  });
  for (std::int64_t number = 0, count = grid.objects_along.product(); !walked && number < count;) {
    storage.source.use(Source::Task::lengthy, call, [&](hid_t dataset, Access& access) {
      for (const std::int64_t end = std::min(count, number + kLookUpsInTurn); number < end;
           ++number) {
        const Box box = storage.box_of(number);
        if (box.empty()) continue;
        if (const auto place = look_up(dataset, box.lo, access)) visit(number, place->range.size);
      }
    });
  }
}

}  // namespace headrace::hdf5
