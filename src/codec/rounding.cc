// The lossy filters quantize and bitround, which drop a number's last bits so that it compresses
// better. Decoding does not restore them.
#include <array>
#include <cmath>

#include "base/fail.h"
#include "codec/factories.h"
#include "codec/number_filter.h"
#include "codec/settings.h"

namespace headrace {
namespace {

int required_setting(const Json& configuration, const char* key, int min_value, int max_value) {
  // Throws if the key is missing.
  member(configuration, key);
  return read_setting(configuration, key, 0, min_value, max_value);
}

// Keeps a number of decimal places, or a little more.
class Quantize final : public NumberFilter {
 public:
  Quantize(const Json& configuration, const ItemType& input)
      : NumberFilter("quantize", read_types(configuration, input), /*independent=*/true),
        digits_(required_setting(configuration, "digits", -300, 300)) {
    if (!decoded_.floating() || !encoded_.floating() || numbers_per_item_ != 1) refuse_types();
  }

  std::string label() const override { return fmt::format("quantize:{}", digits_); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"digits": {}, {}}})", digits_, types_as_json());
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    const std::size_t width = decoded_.size;
    const auto bits = static_cast<int>(std::ceil(digits_ * std::log2(10.0)));
    const double scale = round_to(width, std::ldexp(1.0, bits));
    in_batches(decoded_, from, encoded_, to, count, [&](auto in, auto out, std::size_t size) {
      std::array<double, kNumberBatch> values;
      cast_numbers(decoded_, in, kDouble, values.data(), size);
      for (std::size_t i = 0; i < size; ++i) {
        values[i] = round_to(width, std::rint(round_to(width, values[i] * scale)) / scale);
      }
      cast_numbers(kDouble, values.data(), encoded_, out, size);
    });
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    cast_numbers(encoded_, from, decoded_, to, count);
  }

  int digits_;
};

// In an IEEE floating-point number of `size` bytes.
int fraction_bits(std::size_t size) {
  if (size == 2) return 10;
  return size == 4 ? 23 : 52;
}

// Keeps a number of the fraction's bits, rounding ties to even.
class BitRound final : public NumberFilter {
 public:
  BitRound(const Json& configuration, const ItemType& input)
      : NumberFilter("bitround", {input, input}, /*independent=*/true),
        kept_(required_setting(configuration, "keepbits", 0, 64)) {}

  std::string label() const override { return fmt::format("bitround:{}", kept_); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"keepbits": {}}})", kept_);
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    const int fraction = fraction_bits(decoded_.size);
    // numcodecs rounds no integers, and leaving them whole is safe for every reader.
    if (!decoded_.floating() || kept_ >= fraction) return decode_items(from, to, count);
    const int dropped = fraction - kept_;
    const std::uint64_t below_half = (std::uint64_t{1} << (dropped - 1)) - 1;
    const NumberType word = {kUnsigned.kind, decoded_.size, decoded_.swapped};
    in_batches(word, from, word, to, count, [&](auto in, auto out, std::size_t size) {
      std::array<std::uint64_t, kNumberBatch> bits;
      cast_numbers(word, in, kUnsigned, bits.data(), size);
      for (std::size_t i = 0; i < size; ++i) {
        bits[i] = (bits[i] + below_half + (bits[i] >> dropped & 1)) >> dropped << dropped;
      }
      cast_numbers(kUnsigned, bits.data(), word, out, size);
    });
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    std::copy_n(from, count * numbers_per_item_ * decoded_.size, to);
  }

  int kept_;
};

}  // namespace

CodecPointer quantize_codec(const Json& configuration, const ItemType& input) {
  return std::make_shared<Quantize>(configuration, input);
}

CodecPointer bitround_codec(const Json& configuration, const ItemType& input) {
  return std::make_shared<BitRound>(configuration, input);
}

}  // namespace headrace
