#include <fmt/format.h>

#include "codec/filters.h"
#include "codec/number_filter.h"

namespace headrace {
namespace {

constexpr const char* kPlainKey = "decode_dtype";
constexpr const char* kCodedKey = "encode_dtype";

class AsType final : public NumberFilter {
 public:
  AsType(const Json& configuration, const Items& input)
      : NumberFilter("astype", read_types(configuration, input, kPlainKey, kCodedKey), true) {}

  std::string label() const override { return "astype:" + types_.coded.type.name(); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format("{{{}}}", spell_types(kPlainKey, kCodedKey));
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    cast_numbers(plain_, from, coded_, to, count * parts_);
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    cast_numbers(coded_, from, plain_, to, count * parts_);
  }
};

}  // namespace

CodecPointer astype_codec(const Json& configuration, const Items& input) {
  // Without it, nothing says what is stored.
  member(configuration, kCodedKey);
  return std::make_shared<AsType>(configuration, input);
}

}  // namespace headrace
