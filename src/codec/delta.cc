#include <array>

#include "base/fail.h"
#include "codec/filters.h"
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
  Delta(const Json& configuration, const Items& input)
      : NumberFilter("delta", read_types(configuration, input), false) {
    // numcodecs does not get these back as they were: one "not a time" spoils the rest of a chunk.
    for (const Kind kind : {types_.plain.type.kind, types_.coded.type.kind}) {
      if (kind == Kind::boolean || kind == Kind::datetime || kind == Kind::timedelta)
        refuse_types();
    }
  }

  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format("{{{}}}", spell_types());
  }

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    if (plain_.floating()) return subtract<double>(kDouble, from, to, count);
    subtract<std::uint64_t>(kUnsigned, from, to, count);
    if (count > 0 && !coded_.floating()) check_first(from, to);
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    if (!plain_.floating() && !coded_.floating()) {
      const auto add = [](std::uint64_t a, std::uint64_t b) { return a + b; };
      return accumulate<std::uint64_t>(kUnsigned, from, to, count, 0, add);
    }
    // NumPy sums in a type that holds both. Starting from -0 keeps the sign of a first zero.
    const std::size_t size = std::max(floating_size(plain_), floating_size(coded_));
    accumulate<double>(kDouble, from, to, count, -0.0,
                       [size](double a, double b) { return round_to(size, a + b); });
  }

  template <typename T>
  void subtract(const NumberType& type, const std::byte* from, std::byte* to,
                std::size_t count) const {
    std::array<T, kNumberBatch + 2> values{};  // The last item of the batch before comes first.
    std::array<T, kNumberBatch> differences;
    std::array<T, kNumberBatch> narrowed;
    in_batches(plain_, from, coded_, to, count, [&](auto in, auto out, std::size_t size) {
      cast_numbers(plain_, in, type, &values[parts_], size);
      for (std::size_t i = 0; i < size; ++i) differences[i] = values[i + parts_] - values[i];
      std::copy_n(&values[size], parts_, values.begin());
      // A difference wraps around, or is rounded, in the plain type first.
      cast_numbers(type, differences.data(), plain_.native(), narrowed.data(), size);
      cast_numbers(plain_.native(), narrowed.data(), coded_, out, size);
    });
  }

  template <typename T, typename Add>
  void accumulate(const NumberType& type, const std::byte* from, std::byte* to, std::size_t count,
                  T zero, const Add& add) const {
    std::array<T, 2> sums = {zero, zero};
    std::array<T, kNumberBatch> values;
    in_batches(coded_, from, plain_, to, count, [&](auto in, auto out, std::size_t size) {
      cast_numbers(coded_, in, type, values.data(), size);
      for (std::size_t part = 0, parts = parts_; part < parts; ++part) {
        T sum = sums[part];
        for (std::size_t i = part; i < size; i += parts) values[i] = sum = add(sum, values[i]);
        sums[part] = sum;
      }
      cast_numbers(type, values.data(), plain_, out, size);
    });
  }

  // As numcodecs does, since every number of the chunk would be lost.
  void check_first(const std::byte* plain, const std::byte* coded) const {
    std::array<std::byte, 8> decoded;
    cast_numbers(coded_, coded, plain_, decoded.data(), 1);
    if (std::memcmp(decoded.data(), plain, plain_.size) == 0) return;
    fail(ErrorKind::unsupported, "its first value does not fit the delta filter's {}",
         types_.coded.type.name());
  }
};

}  // namespace

CodecPointer delta_codec(const Json& configuration, const Items& input) {
  return std::make_shared<Delta>(configuration, input);
}

}  // namespace headrace
