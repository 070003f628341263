#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "codec/factories.h"
#include "codec/number_filter.h"
#include "codec/settings.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

// The offset or the scale. It remembers whether it is an integer, because NumPy computes
// differently with a Python int and a Python float.
struct Scalar {
  Scalar(const Json& configuration, const char* key) {
    const Json& given = member(configuration, key);
    const Json number = Json::parse(read_text_setting(configuration, key), nullptr, false);
    if (!number.is_number()) {
      fail(ErrorKind::damaged, "\"{}\" must be a number, not {:.80}", key, dump_json(given));
    }
    text = number.dump();
    real = number.get<double>();
    if (number.is_number_integer()) integer = number.get<std::uint64_t>();
  }

  std::string text;
  double real;
  std::optional<std::uint64_t> integer;  // Wrapped around, if it is negative.
};

bool is_plain_number(const DataType& type) {
  return type.kind == Kind::floating || type.kind == Kind::signed_integer ||
         type.kind == Kind::unsigned_integer;
}

// Stores round((x - offset) * scale).
class FixedScaleOffset final : public NumberFilter {
 public:
  FixedScaleOffset(const Json& configuration, const ItemType& input)
      : NumberFilter("fixedscaleoffset", read_types(configuration, input), /*independent=*/true),
        offset_(configuration, "offset"),
        scale_(configuration, "scale") {
    if (!is_plain_number(types_.decoded.type) || !is_plain_number(types_.encoded.type))
      refuse_types();
    if (scale_.real == 0) fail(ErrorKind::damaged, "the scale of fixedscaleoffset cannot be zero");
  }

  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"offset": {}, "scale": {}, {}}})", offset_.text, scale_.text,
                       types_as_json());
  }

 private:
  using Batch = std::array<double, kNumberBatch>;

  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    in_batches(decoded_, from, encoded_, to, count, [&](auto in, auto out, std::size_t size) {
      if (!decoded_.floating() && offset_.integer) return encode_integers(in, out, size);
      const std::size_t width = decoded_.floating() ? decoded_.size : 8;
      const double offset = round_to(width, offset_.real);
      Batch values;
      cast_numbers(decoded_, in, kDouble, values.data(), size);
      for (std::size_t i = 0; i < size; ++i) values[i] = round_to(width, values[i] - offset);
      scale_and_store(values, width, out, size);
    });
  }

  // Integers stay integers, and wrap around in their own type, until they meet a float.
  void encode_integers(const std::byte* in, std::byte* out, std::size_t size) const {
    std::array<std::uint64_t, kNumberBatch> wide;
    std::array<std::uint64_t, kNumberBatch> wrapped;
    cast_numbers(decoded_, in, kUnsigned, wide.data(), size);
    const std::uint64_t scale = scale_.integer.value_or(1);
    for (std::size_t i = 0; i < size; ++i) wide[i] = (wide[i] - *offset_.integer) * scale;
    cast_numbers(kUnsigned, wide.data(), decoded_.native(), wrapped.data(), size);
    if (scale_.integer) return cast_numbers(decoded_.native(), wrapped.data(), encoded_, out, size);
    Batch values;
    cast_numbers(decoded_.native(), wrapped.data(), kDouble, values.data(), size);
    scale_and_store(values, 8, out, size);
  }

  void scale_and_store(Batch& values, std::size_t width, std::byte* out, std::size_t size) const {
    const double scale = round_to(width, scale_.real);
    for (std::size_t i = 0; i < size; ++i)
      values[i] = std::rint(round_to(width, values[i] * scale));
    cast_numbers(kDouble, values.data(), encoded_, out, size);
  }

  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const override {
    const std::size_t width = encoded_.floating() ? encoded_.size : 8;
    const double offset = round_to(width, offset_.real);
    const double scale = round_to(width, scale_.real);
    in_batches(encoded_, from, decoded_, to, count, [=, this](auto in, auto out, std::size_t size) {
      Batch values;
      cast_numbers(encoded_, in, kDouble, values.data(), size);
      for (std::size_t i = 0; i < size; ++i) {
        values[i] = round_to(width, round_to(width, values[i] / scale) + offset);
      }
      cast_numbers(kDouble, values.data(), decoded_, out, size);
    });
  }

  Scalar offset_;
  Scalar scale_;
};

}  // namespace

CodecPointer fixed_scale_offset_codec(const Json& configuration, const ItemType& input) {
  return std::make_shared<FixedScaleOffset>(configuration, input);
}

}  // namespace headrace
