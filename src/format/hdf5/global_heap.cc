#include "format/hdf5/global_heap.h"

#include <algorithm>
#include <tuple>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "codec/decode_only_codec.h"

namespace headrace::hdf5 {
namespace {

constexpr std::size_t kValueSize = sizeof(std::string_view);
// Covers the cached pages of a remote file, and the index of one collection.
constexpr std::size_t kReadingMemory = 3 * kMiB;

// A parsed heap ID.
struct HeapId {
  std::uint64_t collection;
  std::uint32_t object;
  std::uint32_t length;
  std::size_t index;  // In the chunk.
};

class HeapStrings final : public DecodeOnlyCodec {
 public:
  HeapStrings(PinnedFile file, const Addressing& addressing, DataType type)
      : DecodeOnlyCodec("heap_strings"),
        file_(std::move(file)),
        addressing_(addressing),
        type_(std::move(type)) {}

  std::size_t max_encoded(std::size_t size) const override {
    return size / kValueSize * addressing_.heap_id_size();
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = DecodeOnlyCodec::traits(size);
    traits.scan_memory += Buffer::footprint(size / kValueSize * sizeof(HeapId)) + kReadingMemory;
    traits.decode_cost = 10;
    return traits;
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    if (in.size() != max_encoded(capacity)) fail_decoded_size(in.size(), max_encoded(capacity));
    const std::span<const HeapId> ids = sorted_heap_ids(in, workspace);
    std::uint64_t total = 0;
    for (const HeapId& id : ids) total += id.length;
    if (total > kMaxStringChunkSize) {
      fail(ErrorKind::unsupported, "holds more than the {} GiB of strings that a chunk may",
           kMaxStringChunkSize / kGiB);
    }
    MutableBytes characters = workspace.buffer(Workspace::Use::block, total);
    const MutableBytes out = workspace.buffer(use, capacity);
    for (std::size_t at = 0; at < capacity; at += kValueSize) store(&out[at], std::string_view());

    Call& call = workspace.call();
    PagedReader reader(file_, call);
    for (auto id = ids.begin(); id != ids.end();) {
      const std::uint64_t address = id->collection;
      const HeapCollection collection(reader, addressing_.base + address, addressing_.length_size,
                                      call);
      for (; id != ids.end() && id->collection == address; ++id) {
        const ByteRange range = collection.find(id->object);
        if (range.size != id->length) {
          fail(ErrorKind::damaged, "refers to a string of {} that the file lacks",
               counted(id->length, "byte"));
        }
        reader.read(range.offset, characters.first(id->length), call);
        std::string_view value = as_text(characters.first(id->length));
        value = value.substr(0, value.find('\0'));
        check_string(value, type_);
        store(&out[id->index * kValueSize], value);
        characters = characters.subspan(id->length);
      }
    }
    return out;
  }

 private:
  // Returns the heap IDs of the non-empty strings, sorted so that each collection is read once.
  std::span<const HeapId> sorted_heap_ids(Bytes in, Workspace& workspace) const {
    const std::size_t size = addressing_.heap_id_size();
    const MutableBytes buffer =
        workspace.buffer(Workspace::Use::table, in.size() / size * sizeof(HeapId));
    auto* const first = reinterpret_cast<HeapId*>(buffer.data());
    HeapId* last = first;
    for (std::size_t i = 0; i < in.size() / size; ++i) {
      const std::byte* const stored = &in[i * size];
      const HeapId id = {load_number(stored + 4, addressing_.address_size),
                         load<std::uint32_t>(stored + size - 4), load<std::uint32_t>(stored), i};
      if (id.collection != 0 && id.length != 0) *last++ = id;
    }
    std::sort(first, last, [](const HeapId& a, const HeapId& b) {
      return std::tie(a.collection, a.object) < std::tie(b.collection, b.object);
    });
    return {first, last};
  }

  PinnedFile file_;
  Addressing addressing_;
  DataType type_;
};

}  // namespace

CodecPointer heap_strings_codec(PinnedFile file, const Addressing& addressing, DataType type) {
  return std::make_shared<HeapStrings>(std::move(file), addressing, std::move(type));
}

void check_string(std::string_view value, const DataType& type) {
  if (type.kind != DataType::Kind::string || is_utf8(value)) return;
  fail(ErrorKind::damaged,
       "holds a string that is not UTF-8, though it should be. As Latin-1 it is '{:.80}'.",
       utf8_or_latin1(value.substr(0, 80)));
}

std::uint64_t load_number(const std::byte* from, std::size_t size) {
  std::uint64_t number = 0;
  std::memcpy(&number, from, std::min(size, sizeof number));
  return number;
}

// A collection is a header followed by objects, each with a header of its own, all padded to eight
// bytes. Object number zero is free space, and its length includes its header.
HeapCollection::HeapCollection(PagedReader& reader, std::uint64_t start, std::size_t length_size,
                               Call& call) {
  std::vector<std::byte> header(round_up<std::size_t>(8 + length_size, 8));
  const auto require = [&](bool valid) {
    if (!valid) fail(ErrorKind::damaged, "the heap of strings at byte {} is damaged", start);
  };
  reader.read(start, header, call);
  const std::uint64_t size = load_number(&header[8], length_size);
  require(as_text(header).starts_with(kSignature) && size <= INT64_MAX);
  for (std::uint64_t at = header.size(); at + header.size() <= size;) {
    reader.read(start + at, header, call);
    const std::size_t number = load<std::uint16_t>(header.data());
    const std::uint64_t length = load_number(&header[8], length_size);
    if (number == 0) {
      require(length > 0 && length <= size - at);
      at += length;
      continue;
    }
    at += header.size();
    require(length <= size - at && find(number).offset == 0);
    objects_.resize(std::max(objects_.size(), number + 1));
    objects_[number] = {start + at, length};
    at += round_up<std::uint64_t>(length, 8);
  }
}

}  // namespace headrace::hdf5
