#include <array>

#include "base/fail.h"
#include "codec/factories.h"
#include "codec/number_filter.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

// The size of the narrowest floating-point type that NumPy takes for numbers of this type.
std::size_t floating_size(const NumberType& type) {
  return type.floating() ? type.size : std::min<std::size_t>(2 * type.size, 8);
}

// Stores the first number, and then each one's difference from the one before.
class Delta final : public NumberFilter {
 public:
  Delta(const Json& configuration, const ItemType& input)
      : NumberFilter("delta", read_types(configuration, input), /*independent=*/false) {
    // numcodecs does not round-trip these types. One NaT (not a time) corrupts the rest of a chunk.
    for (const Kind kind : {types_.decoded.type.kind, types_.encoded.type.kind}) {
      if (kind == Kind::boolean || kind == Kind::datetime || kind == Kind::timedelta)
        refuse_types();
    }
  }

  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format("{{{}}}", types_as_json());
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    if (decoded_.floating()) return subtract<double>(kDouble, from, to, count);
    subtract<std::uint64_t>(kUnsigned, from, to, count);
    if (count > 0 && !encoded_.floating()) check_first(from, to);
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    if (!decoded_.floating() && !encoded_.floating()) {
      const auto add = [](std::uint64_t a, std::uint64_t b) { return a + b; };
      return accumulate<std::uint64_t>(kUnsigned, from, to, count, 0, add);
    }
    // NumPy sums in a type that holds both. Starting from -0 keeps the sign of a first zero.
    const std::size_t size = std::max(floating_size(decoded_), floating_size(encoded_));
    accumulate<double>(kDouble, from, to, count, -0.0,
                       [size](double a, double b) { return round_to(size, a + b); });
  }

  template <typename T>
  void subtract(const NumberType& type, const std::byte* from, std::byte* to,
                std::size_t count) const {
    std::array<T, kNumberBatch + 2> values{};  // The last item of the batch before comes first.
    std::array<T, kNumberBatch> differences;
    std::array<T, kNumberBatch> narrowed;
    in_batches(decoded_, from, encoded_, to, count, [&](auto in, auto out, std::size_t size) {
      cast_numbers(decoded_, in, type, &values[numbers_per_item_], size);
      for (std::size_t i = 0; i < size; ++i)
        differences[i] = values[i + numbers_per_item_] - values[i];
      std::copy_n(&values[size], numbers_per_item_, values.begin());
      // A difference wraps around, or is rounded, in the decoded type first.
      cast_numbers(type, differences.data(), decoded_.native(), narrowed.data(), size);
      cast_numbers(decoded_.native(), narrowed.data(), encoded_, out, size);
    });
  }

  template <typename T, typename Add>
  void accumulate(const NumberType& type, const std::byte* from, std::byte* to, std::size_t count,
                  T zero, const Add& add) const {
    std::array<T, 2> sums = {zero, zero};
    std::array<T, kNumberBatch> values;
    in_batches(encoded_, from, decoded_, to, count, [&](auto in, auto out, std::size_t size) {
      cast_numbers(encoded_, in, type, values.data(), size);
      for (std::size_t part = 0, numbers_per_item = numbers_per_item_; part < numbers_per_item;
           ++part) {
        T sum = sums[part];
        for (std::size_t i = part; i < size; i += numbers_per_item)
          values[i] = sum = add(sum, values[i]);
        sums[part] = sum;
      }
      cast_numbers(type, values.data(), decoded_, out, size);
    });
  }

  // Throws if the first value does not fit the encoded type, as numcodecs does, since every value
  // of the chunk would be wrong.
  void check_first(const std::byte* decoded, const std::byte* encoded) const {
    std::array<std::byte, 8> round_trip;
    cast_numbers(encoded_, encoded, decoded_, round_trip.data(), 1);
    if (std::memcmp(round_trip.data(), decoded, decoded_.size) == 0) return;
    fail(ErrorKind::unsupported, "its first value does not fit the delta filter's {}",
         types_.encoded.type.name());
  }
};

}  // namespace

CodecPointer delta_codec(const Json& configuration, const ItemType& input) {
  return std::make_shared<Delta>(configuration, input);
}

}  // namespace headrace
