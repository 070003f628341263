#include "format/hdf5/collection.h"

#include <algorithm>

#include "base/fail.h"

namespace headrace::hdf5 {

std::uint64_t load_number(const std::byte* from, std::size_t size) {
  std::uint64_t number = 0;
  std::memcpy(&number, from, std::min(size, sizeof number));
  return number;
}

// A collection is a header followed by objects, each with a header of its own, all padded to eight
// bytes. Object number zero is free space, and its length includes its header.
Collection::Collection(PagedReader& reader, std::uint64_t start, std::size_t length_size,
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
