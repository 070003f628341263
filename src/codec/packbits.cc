#include <algorithm>

#include "base/fail.h"
#include "codec/factories.h"

namespace headrace {
namespace {

// Eight booleans to a byte, the first in its top bit, after a byte that counts the unused bits.
class PackBits final : public BufferedCodec {
 public:
  Role role() const override { return Role::filter; }
  std::string name() const override { return "packbits"; }
  std::string label() const override { return name(); }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }
  std::size_t max_encoded(std::size_t size) const override { return 1 + (size + 7) / 8; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total(),
            .decode_cost = 0.2,
            .encode_cost = 0.8};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    out[0] = static_cast<std::byte>((8 - in.size() % 8) % 8);
    for (std::size_t at = 0; at < in.size(); at += 8) {
      unsigned bits = 0;
      for (std::size_t i = at; i < at + 8; ++i) {
        bits = bits << 1 | (i < in.size() && in[i] != std::byte{0} ? 1 : 0);
      }
      out[1 + at / 8] = static_cast<std::byte>(bits);
    }
    return max_encoded(in.size());
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    const std::size_t unused = in.empty() ? 8 : std::to_integer<std::size_t>(in[0]);
    if (unused > 7 || (in.size() == 1 && unused > 0)) {
      fail(ErrorKind::damaged, "does not start as packed bits do");
    }
    const std::size_t size = 8 * (in.size() - 1) - unused;
    if (size > capacity) fail_too_large(capacity);
    const MutableBytes out = workspace.buffer(use, size);
    for (std::size_t at = 0; at < size; at += 8) {
      // This puts bit 7 - k at the top of byte k.
      const std::uint64_t spread =
          std::to_integer<std::uint64_t>(in[1 + at / 8]) * 0x8040201008040201;
      const std::uint64_t booleans = spread >> 7 & 0x0101010101010101;
      if (size - at >= 8) {
        store(&out[at], booleans);
      } else {
        std::memcpy(&out[at], &booleans, size - at);
      }
    }
    return out;
  }
};

}  // namespace

CodecPointer packbits_codec(const Json& configuration) {
  // Zarr v3 has an extension of the same name, whose bits go the other way.
  for (const char* key : {"padding_encoding", "first_bit", "last_bit"}) {
    if (find_member(configuration, key) != nullptr) {
      fail(ErrorKind::unsupported, "the codec packbits is supported only as numcodecs writes it");
    }
  }
  return std::make_shared<PackBits>();
}

}  // namespace headrace
