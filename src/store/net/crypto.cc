#include "store/net/crypto.h"

#include <algorithm>
#include <vector>

#include "base/base64.h"
#include "base/checksum.h"

namespace headrace::net {

std::string crc32c_big_endian(FunctionRef<Bytes()> next) {
  std::uint32_t crc = 0;
  for (Bytes piece = next(); !piece.empty(); piece = next()) crc = crc32c(piece, crc);
  std::string digest;
  for (const int shift : {24, 16, 8, 0}) digest += static_cast<char>(crc >> shift);
  return digest;
}

std::string hex(std::string_view data) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char c : data) {
    const auto code = static_cast<unsigned char>(c);
    text += {kDigits[code / 16], kDigits[code % 16]};
  }
  return text;
}

std::string checksum_of(const Spool& spool, Checksum kind, ByteRange range, Call& call) {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(range.size, 64 * kKiB));
  const auto next = [&]() -> Bytes {
    call.check();
    const MutableBytes piece(buffer.data(), std::min<std::uint64_t>(buffer.size(), range.size));
    spool.read(range.offset, piece);
    range = {range.offset + piece.size(), range.size - piece.size()};
    return piece;
  };
  return to_base64(kind == Checksum::md5 ? md5(next) : crc32c_big_endian(next));
}

}  // namespace headrace::net
