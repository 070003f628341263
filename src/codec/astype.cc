#include <fmt/format.h>

#include "codec/factories.h"
#include "codec/number_filter.h"

namespace headrace {
namespace {

constexpr const char* kDecodedKey = "decode_dtype";
constexpr const char* kEncodedKey = "encode_dtype";

class AsType final : public NumberFilter {
 public:
  AsType(const Json& configuration, const ItemType& input)
      : NumberFilter("astype", read_types(configuration, input, kDecodedKey, kEncodedKey),
                     /*independent=*/true) {}

  std::string label() const override { return "astype:" + types_.encoded.type.name(); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format("{{{}}}", types_as_json(kDecodedKey, kEncodedKey));
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    cast_numbers(decoded_, from, encoded_, to, count * numbers_per_item_);
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    cast_numbers(encoded_, from, decoded_, to, count * numbers_per_item_);
  }
};

}  // namespace

CodecPointer astype_codec(const Json& configuration, const ItemType& input) {
  // Throws if the key is missing, since nothing else says which type is stored.
  member(configuration, kEncodedKey);
  return std::make_shared<AsType>(configuration, input);
}

}  // namespace headrace
