#include "codec/blosc_frame.h"

#include <blosc.h>

#include <algorithm>

#include "base/fail.h"

namespace headrace {

BloscHeader BloscHeader::parse(Bytes start, std::uint64_t stored_size) {
  if (start.size() < kSize) fail(ErrorKind::damaged, "is too short to be a blosc frame");
  const BloscHeader header = {.flags = load<std::uint8_t>(&start[2]),
                              .value_size = load<std::uint8_t>(&start[3]),
                              .size = load<std::uint32_t>(&start[4]),
                              .block_size = load<std::uint32_t>(&start[8]),
                              .frame_size = load<std::uint32_t>(&start[12])};
  constexpr std::uint8_t kReserved = 0x08;
  if (load<std::uint8_t>(start.data()) != BLOSC_VERSION_FORMAT || header.has(kReserved) ||
      header.compressor() > Compressor::zstd || header.value_size == 0 || header.block_size == 0 ||
      header.size > BLOSC_MAX_BUFFERSIZE || header.block_size > BLOSC_MAX_BUFFERSIZE) {
    fail(ErrorKind::damaged, "does not start with a blosc header");
  }
  if (header.frame_size > stored_size) {
    fail(ErrorKind::damaged, "has {} of its blosc frame's {} bytes (truncated upload?)",
         stored_size, header.frame_size);
  }
  const bool consistent = header.has(kUncompressed) ? header.frame_size == kSize + header.size
                                                    : header.frame_size >= header.table_end();
  if (!consistent) {
    fail(ErrorKind::damaged, "has a blosc header whose sizes do not add up");
  }
  return header;
}

void BloscHeader::write(std::byte* out) const {
  store<std::uint8_t>(out, BLOSC_VERSION_FORMAT);
  store<std::uint8_t>(out + 1, 1);  // The version of the compressor's format; all have only one.
  store(out + 2, flags);
  store(out + 3, static_cast<std::uint8_t>(value_size));
  store(out + 4, static_cast<std::uint32_t>(size));
  store(out + 8, static_cast<std::uint32_t>(block_size));
  store(out + 12, static_cast<std::uint32_t>(frame_size));
}

std::size_t BloscHeader::size_of(std::size_t block) const {
  return std::min(block_size, size - block * block_size);
}

std::size_t BloscHeader::streams(std::size_t size_of_block) const {
  const bool several = !has(kOneStream) && size_of_block == block_size &&
                       value_size <= kMaxStreams && block_size / value_size >= kMinStreamSize;
  return several ? value_size : 1;
}

}  // namespace headrace
