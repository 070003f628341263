#include "format/hdf5/locators.h"

#include "format/hdf5/chunk_index.h"
#include "format/hdf5/library_read.h"
#include "format/hdf5/value_codecs.h"

namespace headrace::hdf5 {
namespace {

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

}  // namespace headrace::hdf5
