#include "format/hdf5/locators.h"

#include <algorithm>
#include <array>

#include "codec/decode_only_codec.h"
#include "codec/hdf5/value_codecs.h"
#include "format/hdf5/global_heap.h"
#include "format/hdf5/types.h"

namespace headrace::hdf5 {
namespace {

// Where a stored chunk lies, and its filter mask.
struct ChunkPlace {
  ByteRange range;
  std::uint32_t skipped_filters = 0;
};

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

using Use = Workspace::Use;

std::string label_of(const std::vector<Filter>& filters) {
  std::string label;
  for (const Filter& filter : filters) {
    label += (label.empty() ? "" : "+") + (filter.codec ? filter.codec->label() : filter.name);
  }
  return label.empty() ? "none" : label;
}

// The fallback for what we cannot decode: libhdf5 reads the values in `box`, under the mutex, and
// packs them densely. With a `location`, the codec's input is that stored chunk. Without one, the
// input is one arbitrary byte, and libhdf5 fetches what it needs.
class LibraryRead final : public Decoder {
 public:
  LibraryRead(std::shared_ptr<const Storage> storage, const Box& box,
              std::optional<ChunkPlace> place)
      : Decoder("libhdf5", storage->filters.empty() ? Role::internal : Role::compressor),
        storage_(std::move(storage)),
        box_(box),
        place_(place) {}

  std::string label() const override { return label_of(storage_->filters); }

  std::size_t max_encoded(std::size_t /*size*/) const override {
    const std::size_t size = storage_->stored_chunk_size();
    return place_ ? size + size / 8 + 4 * kKiB : 1;
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = Decoder::traits(size);
    traits.decode_cost = 10;
    const std::size_t bound = max_encoded(size);
    for (const Filter& filter : storage_->filters) {
      if (filter.codec)
        traits.scan_memory += filter.codec->traits(bound).scan_memory + Buffer::footprint(bound);
    }
    return traits;
  }

  Bytes decode(Bytes in, std::size_t capacity, Use use, Workspace& workspace) const override {
    if (place_) check_sizes(in, workspace);
    const DataType& type = storage_->type;
    const MutableBytes out = workspace.buffer(use, capacity);
    std::optional<Values> strings;
    storage_->source.use(Source::Task::decoding, workspace.call(),
                         [&](hid_t dataset, Access& access) {
                           if (place_) access.offer(place_->range.offset, in);
                           const auto read = [&](void* to) { return read_box(dataset, to); };
                           if (type.variable()) {
                             strings.emplace(type, capacity / type.size, read);
                           } else {
                             // Without a fill value, libhdf5 skips values that were never written.
                             std::ranges::fill(out, std::byte{0});
                             checked(read(out.data()));
                           }
                         });
    if (strings) keep(strings->strings(), out, workspace);
    return out;
  }

 private:
  // libhdf5 lets a chunk inflate to any size, and reads past the end of one that is too short. So
  // we first undo as many filters as we can, to check the size.
  void check_sizes(Bytes in, Workspace& workspace) const {
    std::vector<CodecPointer> codecs = applied(storage_->filters, place_->skipped_filters);
    for (bool second = false; !codecs.empty() && codecs.back(); codecs.pop_back()) {
      const Bytes out = codecs.back()->decode(in, max_encoded(0),
                                              second ? Use::between_1 : Use::between_0, workspace);
      second = second != (out.data() != in.data());
      in = out;
    }
    const std::size_t size = storage_->stored_chunk_size();
    if (codecs.empty() && in.size() != size) fail_decoded_size(in.size(), size);
  }

  herr_t read_box(hid_t dataset, void* to) const {
    const int rank = storage_->own_rank;
    const Dims extents = box_.shape();
    const std::vector<hsize_t> start(box_.lo.begin(), box_.lo.end());
    const std::vector<hsize_t> count(extents.begin(), extents.end());
    const Handle in_file(H5Dget_space(dataset));
    if (rank > 0) {
      checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(),
                                  nullptr));
    }
    const Handle in_memory(rank > 0 ? H5Screate_simple(rank, count.data(), nullptr)
                                    : H5Screate(H5S_SCALAR));
    const Type type = read_type(Handle(H5Dget_type(dataset)), Holder::dataset);
    // Closing the handles would clear the cause of a failure.
    return checked(H5Dread(dataset, type.in_memory, in_memory, in_file, H5P_DEFAULT, to));
  }

  // Copies the strings into the workspace, and writes views of them to `out`.
  void keep(const std::deque<std::string>& strings, MutableBytes out, Workspace& workspace) const {
    std::size_t total = 0;
    for (const std::string& value : strings) total += value.size();
    MutableBytes room = workspace.buffer(Use::block, total);
    for (const std::string& value : strings) {
      check_string(value, storage_->type);
      std::ranges::copy(as_bytes(value), room.begin());
      store(out.data(), as_text(room.first(value.size())));
      room = room.subspan(value.size());
      out = out.subspan(sizeof(std::string_view));
    }
  }

  std::shared_ptr<const Storage> storage_;
  Box box_;
  std::optional<ChunkPlace> place_;
};

CodecPointer library_read_codec(std::shared_ptr<const Storage> storage, const Box& box,
                                std::optional<ChunkPlace> place) {
  return std::make_shared<LibraryRead>(std::move(storage), box, place);
}

// What the three locators have in common.
class DatasetLocator : public Locator {
 public:
  DatasetLocator(Storage storage, std::size_t memory)
      : storage_(std::make_shared<Storage>(std::move(storage))), memory_(memory) {}

  // The codecs of a whole chunk that skips no filter, for Metadata::codecs.
  virtual Chain usual() const = 0;

  void list(Visitor visit, Call& call) const override {
    for (std::int64_t number = 0; number < storage_->grid.objects_along.product(); ++number) {
      call.check();
      const std::int64_t values = storage_->box_of(number).volume();
      if (values > 0) visit(number, values * storage_->stored_size);
    }
  }
  std::string version(Call& call) const override { return file().checked_version(call); }
  std::size_t memory() const override { return memory_; }

 protected:
  const PinnedFile& file() const { return storage_->source.file(); }
  Box whole_chunk() const { return Box::of(storage_->grid.chunks); }
  // The chain that decodes the values in `box`: `codecs`, and then DatasetStorage::value_codec.
  Chain chain(const Box& box, std::vector<CodecPointer> codecs) const {
    if (storage_->values) codecs.insert(codecs.begin(), storage_->values);
    return {std::move(codecs), box.volume() * storage_->type.size};
  }
  Chain library_chain(const Box& box, std::optional<ChunkPlace> place) const {
    return {{library_read_codec(storage_, box, place)}, box.volume() * storage_->type.size};
  }

  std::shared_ptr<const Storage> storage_;

 private:
  std::size_t memory_;
};

class ChunkLocator final : public DatasetLocator {
 public:
  ChunkLocator(Storage storage, std::size_t memory, bool by_library)
      : DatasetLocator(std::move(storage), memory), by_library_(by_library) {}

  Chain usual() const override {
    return by_library_ ? library_chain(whole_chunk(), ChunkPlace())
                       : chain(whole_chunk(), applied(storage_->filters, 0));
  }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const Storage& storage = *storage_;
    const Box box = storage.box_of(number);
    auto place = box.empty() ? std::nullopt : find_chunk(storage, box.lo, call);
    if (!place) return {};
    if (storage.edges_unfiltered && box.shape() != storage.grid.chunks)
      place->skipped_filters = UINT32_MAX;
    StoredObject stored = {.object = file().slice(place->range, options, call)};
    if (by_library_) {
      stored.extents = box.shape();
      stored.codecs = library_chain(box, place);
    } else if (box.shape() != storage.grid.extents_within(number)) {
      // What the chunk holds beyond the dataset's end need not be the fill value.
      std::vector<CodecPointer> codecs = applied(storage.filters, place->skipped_filters);
      codecs.insert(codecs.begin(),
                    crop_codec(storage.grid.chunks, box.shape(), storage.stored_size));
      stored.extents = box.shape();
      stored.codecs = chain(box, std::move(codecs));
    } else if (place->skipped_filters != 0) {
      stored.codecs = chain(whole_chunk(), applied(storage.filters, place->skipped_filters));
    }
    return stored;
  }

  void list(Visitor visit, Call& call) const override { list_chunks(*storage_, visit, call); }

 private:
  bool by_library_;
};

class BandLocator final : public DatasetLocator {
 public:
  BandLocator(Storage storage, std::optional<std::uint64_t> offset)
      : DatasetLocator(std::move(storage), 0), offset_(offset) {}

  Chain usual() const override { return chain(whole_chunk(), {}); }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    if (!offset_) return {};
    const Box box = storage_->box_of(number);
    const std::size_t size = storage_->stored_size;
    const ByteRange range = {*offset_ + dot(box.lo, c_strides(storage_->shape)) * size,
                             box.volume() * size};
    return {.object = file().slice(range, options, call),
            .extents = box.shape(),
            .codecs = chain(box, {})};
  }

  void list(Visitor visit, Call& call) const override {
    if (offset_) DatasetLocator::list(visit, call);
  }

 private:
  std::optional<std::uint64_t> offset_;
};

class PieceLocator final : public DatasetLocator {
 public:
  using DatasetLocator::DatasetLocator;

  Chain usual() const override { return library_chain(whole_chunk(), std::nullopt); }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const Box box = storage_->box_of(number);
    if (box.empty()) return {};
    return {.object = file().slice({0, 1}, options, call),
            .extents = box.shape(),
            .codecs = library_chain(box, std::nullopt)};
  }
};

template <typename Kind, typename... Settings>
void install(Metadata& metadata, Storage storage, Settings... settings) {
  metadata.grid = storage.grid;
  const auto locator = std::make_shared<Kind>(std::move(storage), settings...);
  metadata.codecs = locator->usual();
  metadata.locator = locator;
}

}  // namespace

void lay_out_chunks(Storage storage, bool by_library, Metadata& metadata) {
  const std::size_t memory = by_library ? library_read_memory(storage.stored_chunk_size()) : 0;
  install<ChunkLocator>(metadata, std::move(storage), Source::kMemory + memory, by_library);
}

void lay_out_bands(Storage storage, std::optional<std::uint64_t> offset, Metadata& metadata) {
  install<BandLocator>(metadata, std::move(storage), offset);
}

void lay_out_pieces(Storage storage, std::size_t memory, Metadata& metadata) {
  install<PieceLocator>(metadata, std::move(storage), Source::kMemory + memory);
}

// A filter's input and output, the latter while it doubles, and the buffers for converting types.
std::size_t library_read_memory(std::size_t stored_chunk_size) {
  return 4 * stored_chunk_size + 2 * kMiB;
}

}  // namespace headrace::hdf5
