#include "format/hdf5/library_read.h"

#include <algorithm>

#include "format/hdf5/decoder.h"
#include "format/hdf5/heap_strings.h"
#include "format/hdf5/types.h"

namespace headrace::hdf5 {
namespace {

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

}  // namespace

// A filter's input and output, the latter while it doubles, and the buffers for converting types.
std::size_t library_read_memory(std::size_t stored_chunk_size) {
  return 4 * stored_chunk_size + 2 * kMiB;
}

CodecPointer library_read_codec(std::shared_ptr<const Storage> storage, const Box& box,
                                std::optional<ChunkPlace> place) {
  return std::make_shared<LibraryRead>(std::move(storage), box, place);
}

}  // namespace headrace::hdf5
