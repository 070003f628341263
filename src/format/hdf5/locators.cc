#include "format/hdf5/locators.h"

#include <algorithm>
#include <array>

#include "codec/decode_only_codec.h"
#include "codec/hdf5/value_codecs.h"
#include "format/hdf5/fixed_text.h"
#include "format/hdf5/global_heap.h"
#include "format/hdf5/types.h"

namespace headrace::hdf5 {
namespace {

// Where a stored chunk lies, and its filter mask.
struct ChunkLocation {
  ByteRange range;
  std::uint32_t skipped_filters = 0;
};

using Corner = std::array<hsize_t, H5S_MAX_RANK + 1>;
using CornerVisitor = FunctionRef<void(const hsize_t* corner, std::uint64_t size)>;

// A listing releases the mutex after this many look-ups, so that other threads can use libhdf5.
constexpr std::int64_t kLookUpsPerLock = 4096;

// Finds a chunk by asking libhdf5 to read it, and intercepting the request that reaches our driver.
// libhdf5's functions for a chunk's address are of no use: they walk the whole index, and some
// versions omit the user block from the address.
std::optional<ChunkLocation> look_up(hid_t dataset, const Dims& corner, DriverSession& session) {
  Corner at = {};
  std::ranges::copy(corner, at.begin());
  std::uint32_t skipped = 0;
  herr_t status = 0;
  char untouched = 0;
  const auto range = session.intercept([&] {
#if H5_VERSION_GE(2, 0, 0)
    std::size_t buffer_size = SIZE_MAX;
    status = H5Dread_chunk2(dataset, H5P_DEFAULT, at.data(), &skipped, &untouched, &buffer_size);
#else
    status = H5Dread_chunk(dataset, H5P_DEFAULT, at.data(), &skipped, &untouched);
#endif
  });
  if (status >= 0) return ChunkLocation{range.value_or(ByteRange()), skipped};
  // Only the message tells an absent chunk from damage. If a later libhdf5 changes the message, we
  // fail instead of misreading.
  const std::string cause = last_failure();
  if (cause != "chunk address isn't defined" && cause != "storage is not initialized")
    fail_in_library();
  return std::nullopt;
}

// Visits the chunks in the index's order. Returns false, having visited none, if the caller should
// look up each grid position instead.
bool walk(const DatasetStorage& storage, hid_t dataset, CornerVisitor visit) {
  const Handle space(H5Dget_space(dataset));
  H5D_chunk_index_t index = H5D_CHUNK_IDX_BTREE;
  checked(H5Dget_chunk_index_type(dataset, &index));
  // The walk gives wrong corners for an extensible array that grows along a later axis.
  if (index == H5D_CHUNK_IDX_EARRAY && !extents_of(space).unlimited[0]) return false;
#if H5_VERSION_GE(1, 14, 0)
  static_cast<void>(storage);
  std::pair<CornerVisitor, CallbackGuard> state(visit, {});
  const auto on_chunk = [](const hsize_t* corner, unsigned, haddr_t, hsize_t size, void* to) {
    auto* const held = static_cast<decltype(state)*>(to);
    return held->second.run([&] { held->first(corner, size); });
  };
  const herr_t status = H5Dchunk_iter(dataset, H5P_DEFAULT, on_chunk, &state);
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
std::optional<ChunkLocation> find_chunk(const DatasetStorage& storage, const Dims& corner,
                                        Call& call) {
  std::optional<ChunkLocation> location;
  storage.ref.with_library(
      ObjectRef::WorkKind::brief, call,
      [&](hid_t dataset, DriverSession& session) { location = look_up(dataset, corner, session); });
  return location;
}

void list_chunks(const DatasetStorage& storage, Locator::Visitor visit, Call& call) {
  const Grid& grid = storage.grid;
  bool walked = false;
  storage.ref.with_library(
      ObjectRef::WorkKind::long_running, call, [&](hid_t dataset, DriverSession& session) {
        walked = walk(storage, dataset, [&](const hsize_t* corner, std::uint64_t size) {
          session.call().check();
          std::int64_t number = 0;
          for (int axis = 0; axis < storage.own_rank; ++axis) {
            if (std::cmp_greater_equal(corner[axis], storage.shape[axis])) return;
            number += static_cast<std::int64_t>(corner[axis]) / grid.chunks[axis] *
                      grid.object_strides[axis];
          }
          visit(number, size);
        });
      });
  for (std::int64_t number = 0, count = grid.objects_along.product(); !walked && number < count;) {
    storage.ref.with_library(
        ObjectRef::WorkKind::long_running, call, [&](hid_t dataset, DriverSession& session) {
          for (const std::int64_t end = std::min(count, number + kLookUpsPerLock); number < end;
               ++number) {
            const Box box = storage.box_of(number);
            if (box.empty()) continue;
            if (const auto location = look_up(dataset, box.lo, session))
              visit(number, location->range.size);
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
class LibraryRead final : public DecodeOnlyCodec {
 public:
  LibraryRead(std::shared_ptr<const DatasetStorage> storage, const Box& box,
              std::optional<ChunkLocation> location)
      : DecodeOnlyCodec("libhdf5", storage->filters.empty() ? Role::internal : Role::compressor),
        storage_(std::move(storage)),
        box_(box),
        location_(location) {}

  std::string label() const override { return label_of(storage_->filters); }

  std::size_t max_encoded(std::size_t /*size*/) const override {
    const std::size_t size = storage_->stored_chunk_size();
    return location_ ? size + size / 8 + 4 * kKiB : 1;
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = DecodeOnlyCodec::traits(size);
    traits.decode_cost = 10;
    const std::size_t bound = max_encoded(size);
    for (const Filter& filter : storage_->filters) {
      if (filter.codec)
        traits.scan_memory += filter.codec->traits(bound).scan_memory + Buffer::footprint(bound);
    }
    return traits;
  }

  Bytes decode(Bytes in, std::size_t capacity, Use use, Workspace& workspace) const override {
    if (location_) check_sizes(in, workspace);
    const DataType& type = storage_->type;
    const MutableBytes out = workspace.buffer(use, capacity);
    std::optional<Values> strings;
    const auto read_values = [&](hid_t dataset, DriverSession& session) {
      if (location_) session.preload(location_->range.offset, in);
      register_plugins(storage_->library);
      const Type own = read_type(Handle(H5Dget_type(dataset)), TypeOwner::dataset);
      const auto read = [&](void* to) { return read_box(dataset, box_, own.in_memory, to); };
      if (type.variable()) {
        strings.emplace(type, capacity / type.size, read);
        return;
      }
      // Without a fill value, libhdf5 skips values that were never written.
      std::ranges::fill(out, std::byte{0});
      if (own.stored.type == type) {
        read(out.data());
      } else {
        const Values values(own.stored.type, capacity / type.size, read);
        convert_strings(own.stored.type, values.bytes(), type, out);
      }
    };
    storage_->ref.with_library(ObjectRef::WorkKind::decoding, workspace.call(), read_values);
    if (strings) copy_strings(strings->strings(), out, workspace);
    return out;
  }

 private:
  // libhdf5 lets a chunk inflate to any size, and reads past the end of one that is too short. So
  // we first undo as many filters as we can, to check the size.
  void check_sizes(Bytes in, Workspace& workspace) const {
    std::vector<CodecPointer> codecs = applied(storage_->filters, location_->skipped_filters);
    for (bool second = false; !codecs.empty() && codecs.back(); codecs.pop_back()) {
      const Bytes out = codecs.back()->decode(
          in, max_encoded(0), second ? Use::intermediate_1 : Use::intermediate_0, workspace);
      // Alternate between two buffers, unless the codec returned a part of its input.
      if (out.data() != in.data()) second = !second;
      in = out;
    }
    const std::size_t size = storage_->stored_chunk_size();
    if (codecs.empty() && in.size() != size) fail_decoded_size(in.size(), size);
  }

  // Copies the strings into the workspace, and writes views of them to `out`.
  void copy_strings(const std::deque<std::string>& strings, MutableBytes out,
                    Workspace& workspace) const {
    std::size_t total = 0;
    for (const std::string& value : strings) total += value.size();
    MutableBytes space = workspace.buffer(Use::block, total);
    for (const std::string& value : strings) {
      check_string(value, storage_->type);
      std::ranges::copy(as_bytes(value), space.begin());
      store(out.data(), as_text(space.first(value.size())));
      space = space.subspan(value.size());
      out = out.subspan(sizeof(std::string_view));
    }
  }

  std::shared_ptr<const DatasetStorage> storage_;
  Box box_;
  std::optional<ChunkLocation> location_;
};

CodecPointer library_read_codec(std::shared_ptr<const DatasetStorage> storage, const Box& box,
                                std::optional<ChunkLocation> location) {
  return std::make_shared<LibraryRead>(std::move(storage), box, location);
}

// What the three locators have in common.
class DatasetLocator : public Locator {
 public:
  DatasetLocator(DatasetStorage storage, std::size_t memory)
      : storage_(std::make_shared<DatasetStorage>(std::move(storage))), memory_(memory) {}

  // The codecs of a whole chunk that skips no filter, for Metadata::codecs.
  virtual Chain default_codecs() const = 0;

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
  const PinnedFile& file() const { return storage_->ref.file(); }
  Box whole_chunk() const { return Box::of(storage_->grid.chunks); }
  // The chain that decodes the values in `box`: `codecs`, and then DatasetStorage::value_codec.
  Chain chain(const Box& box, std::vector<CodecPointer> codecs) const {
    if (storage_->value_codec) codecs.insert(codecs.begin(), storage_->value_codec);
    return {std::move(codecs), box.volume() * storage_->type.size};
  }
  Chain library_chain(const Box& box, std::optional<ChunkLocation> location) const {
    return {{library_read_codec(storage_, box, location)}, box.volume() * storage_->type.size};
  }

  std::shared_ptr<const DatasetStorage> storage_;

 private:
  std::size_t memory_;
};

class ChunkLocator final : public DatasetLocator {
 public:
  ChunkLocator(DatasetStorage storage, std::size_t memory, bool by_library)
      : DatasetLocator(std::move(storage), memory), by_library_(by_library) {}

  Chain default_codecs() const override {
    return by_library_ ? library_chain(whole_chunk(), ChunkLocation())
                       : chain(whole_chunk(), applied(storage_->filters, 0));
  }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const DatasetStorage& storage = *storage_;
    const Box box = storage.box_of(number);
    auto location = box.empty() ? std::nullopt : find_chunk(storage, box.lo, call);
    if (!location) return {};
    if (storage.edges_unfiltered && box.shape() != storage.grid.chunks)
      location->skipped_filters = UINT32_MAX;
    StoredObject stored = {.object = file().slice(location->range, options, call)};
    if (by_library_) {
      stored.extents = box.shape();
      stored.codecs = library_chain(box, location);
    } else if (box.shape() != storage.grid.extents_within(number)) {
      // What the chunk holds beyond the dataset's end need not be the fill value.
      std::vector<CodecPointer> codecs = applied(storage.filters, location->skipped_filters);
      codecs.insert(codecs.begin(),
                    crop_codec(storage.grid.chunks, box.shape(), storage.stored_size));
      stored.extents = box.shape();
      stored.codecs = chain(box, std::move(codecs));
    } else if (location->skipped_filters != 0) {
      stored.codecs = chain(whole_chunk(), applied(storage.filters, location->skipped_filters));
    }
    return stored;
  }

  void list(Visitor visit, Call& call) const override { list_chunks(*storage_, visit, call); }

 private:
  bool by_library_;
};

class BandLocator final : public DatasetLocator {
 public:
  BandLocator(DatasetStorage storage, std::optional<std::uint64_t> offset)
      : DatasetLocator(std::move(storage), 0), offset_(offset) {}

  Chain default_codecs() const override { return chain(whole_chunk(), {}); }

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

class LibraryBoxLocator final : public DatasetLocator {
 public:
  using DatasetLocator::DatasetLocator;

  Chain default_codecs() const override { return library_chain(whole_chunk(), std::nullopt); }

  StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const override {
    const Box box = storage_->box_of(number);
    if (box.empty()) return {};
    // The engine needs an object to decode, so any one byte of the file stands in for it.
    return {.object = file().slice({0, 1}, options, call),
            .extents = box.shape(),
            .codecs = library_chain(box, std::nullopt)};
  }
};

template <typename Kind, typename... Settings>
void install_locator(Metadata& metadata, DatasetStorage storage, Settings... settings) {
  metadata.grid = storage.grid;
  const auto locator = std::make_shared<Kind>(std::move(storage), settings...);
  metadata.codecs = locator->default_codecs();
  metadata.locator = locator;
}

}  // namespace

void lay_out_chunks(DatasetStorage storage, bool by_library, Metadata& metadata) {
  const std::size_t memory = by_library ? library_read_memory(storage.stored_chunk_size()) : 0;
  install_locator<ChunkLocator>(metadata, std::move(storage), ObjectRef::kMemory + memory,
                                by_library);
}

void lay_out_bands(DatasetStorage storage, std::optional<std::uint64_t> offset,
                   Metadata& metadata) {
  install_locator<BandLocator>(metadata, std::move(storage), offset);
}

void lay_out_library_boxes(DatasetStorage storage, std::size_t memory, Metadata& metadata) {
  install_locator<LibraryBoxLocator>(metadata, std::move(storage), ObjectRef::kMemory + memory);
}

// A filter's input and output, the latter while it doubles, and the buffers for converting types.
std::size_t library_read_memory(std::size_t stored_chunk_size) {
  return 4 * stored_chunk_size + 2 * kMiB;
}

}  // namespace headrace::hdf5
