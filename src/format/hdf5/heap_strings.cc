#include "format/hdf5/heap_strings.h"

#include <algorithm>
#include <tuple>

#include "base/input_limits.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "format/hdf5/collection.h"
#include "format/hdf5/decoder.h"

namespace headrace::hdf5 {
namespace {

constexpr std::size_t kValueSize = sizeof(std::string_view);
// Covers the cached pages of a remote file, and the index of one collection.
constexpr std::size_t kReadingMemory = 3 * kMiB;

// A parsed heap ID.
struct Place {
  std::uint64_t collection;
  std::uint32_t object;
  std::uint32_t length;
  std::size_t index;  // In the chunk.
};

class HeapStrings final : public Decoder {
 public:
  HeapStrings(PinnedFile file, const Addressing& addressing, DataType type)
      : Decoder("heap_strings"),
        file_(std::move(file)),
        addressing_(addressing),
        type_(std::move(type)) {}

  std::size_t max_encoded(std::size_t size) const override {
    return size / kValueSize * addressing_.place_size();
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = Decoder::traits(size);
    traits.scan_memory += Buffer::footprint(size / kValueSize * sizeof(Place)) + kReadingMemory;
    traits.decode_cost = 10;
    return traits;
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    if (in.size() != max_encoded(capacity)) fail_decoded_size(in.size(), max_encoded(capacity));
    const std::span<const Place> places = sorted_places(in, workspace);
    std::uint64_t total = 0;
    for (const Place& place : places) total += place.length;
    if (total > kLargestStringChunk) {
      fail(ErrorKind::unsupported, "holds more than the {} GiB of strings that a chunk may",
           kLargestStringChunk / kGiB);
    }
    MutableBytes characters = workspace.buffer(Workspace::Use::block, total);
    const MutableBytes out = workspace.buffer(use, capacity);
    for (std::size_t at = 0; at < capacity; at += kValueSize) store(&out[at], std::string_view());

    Call& call = workspace.call();
    PagedReader reader(file_, call);
    for (auto place = places.begin(); place != places.end();) {
      const std::uint64_t address = place->collection;
      const Collection collection(reader, addressing_.base + address, addressing_.length_size,
                                  call);
      for (; place != places.end() && place->collection == address; ++place) {
        const ByteRange range = collection.find(place->object);
        if (range.size != place->length) {
          fail(ErrorKind::damaged, "refers to a string of {} that the file lacks",
               counted(place->length, "byte"));
        }
        reader.read(range.offset, characters.first(place->length), call);
        std::string_view value = as_text(characters.first(place->length));
        value = value.substr(0, value.find('\0'));
        check_string(value, type_);
        store(&out[place->index * kValueSize], value);
        characters = characters.subspan(place->length);
      }
    }
    return out;
  }

 private:
  // Returns the heap IDs of the non-empty strings, sorted so that each collection is read once.
  std::span<const Place> sorted_places(Bytes in, Workspace& workspace) const {
    const std::size_t size = addressing_.place_size();
    const MutableBytes room =
        workspace.buffer(Workspace::Use::table, in.size() / size * sizeof(Place));
    auto* const first = reinterpret_cast<Place*>(room.data());
    Place* last = first;
    for (std::size_t i = 0; i < in.size() / size; ++i) {
      const std::byte* const stored = &in[i * size];
      const Place place = {load_number(stored + 4, addressing_.address_size),
                           load<std::uint32_t>(stored + size - 4), load<std::uint32_t>(stored), i};
      if (place.collection != 0 && place.length != 0) *last++ = place;
    }
    std::sort(first, last, [](const Place& a, const Place& b) {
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

}  // namespace headrace::hdf5
