#include "format/zarr/value_filter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/number_format.h"
#include "format/fill_value.h"

namespace headrace {
namespace {

constexpr NumberFormat kFloat16 = {"float16", NumberFormat::Encoding::ieee, 16, 10, -14};

// Calls `visit` with an array for a batch of the narrowest of these types that holds the values.
template <typename Visit>
void with_wide_batch(const NumberType& number, const Visit& visit) {
  const auto with = [&]<typename T>(T, const NumberType& type) {
    std::array<T, kNumberBatch> batch;
    visit(batch, type);
  };
  if (number.floating() || number.size < 8) return with(double{}, kDouble);
  if (number.kind == kUnsigned.kind) return with(std::uint64_t{}, number);
  with(std::int64_t{}, number);
}

}  // namespace

NumberRange::NumberRange(const DataType& data_type, std::string_view codec)
    : type(data_type), number(number_type(data_type)) {
  if (type.kind == DataType::Kind::complex || !(number.floating() || number.is_integer()))
    fail(ErrorKind::unsupported, "the codec {} takes real numbers, not {:.80}", codec, type.name());
  const auto take = [&]<typename T>(std::numeric_limits<T> limits) {
    lowest = limits.lowest();
    max = limits.max();
    mantissa_bits = limits.digits - 1;
    min_exponent = limits.min_exponent - 1;
    has_infinity = true;
  };
  if (number.is_integer()) {
    const int bits = type.format != nullptr ? type.format->bits : 8 * static_cast<int>(type.size);
    const bool is_signed = number.kind == DataType::Kind::signed_integer;
    mantissa_bits = bits - (is_signed ? 2 : 1);
    max = std::ldexp(ExactNumber{2}, mantissa_bits) - 1;
    lowest = is_signed ? -max - 1 : 0;
  } else if (type.size == 4) {
    take(std::numeric_limits<float>());
  } else if (type.size == 8) {
    take(std::numeric_limits<double>());
  } else {
    const NumberFormat& format = type.format != nullptr ? *type.format : kFloat16;
    lowest = format.lowest();
    max = format.max();
    mantissa_bits = format.mantissa_bits;
    min_exponent = format.min_exponent;
    has_infinity = format.encoding == NumberFormat::Encoding::ieee;
  }
}

ExactNumber NumberRange::parse(const Json& value) const {
  ExactNumber parsed = 0;
  load(parse_fill(value, type).value().data(), {&parsed, 1});
  return parsed;
}

void NumberRange::load(const std::byte* from, std::span<ExactNumber> values) const {
  with_wide_batch(number, [&](auto& batch, const NumberType& wide) {
    cast_numbers(number, from, wide, batch.data(), values.size());
    std::copy_n(batch.begin(), values.size(), values.begin());
  });
}

void NumberRange::store(std::span<const ExactNumber> values, std::byte* to) const {
  with_wide_batch(number, [&](auto& batch, const NumberType& wide) {
    std::ranges::copy(values, batch.begin());
    cast_numbers(wide, batch.data(), number, to, values.size());
  });
}

ValueFilter::ValueFilter(std::string name, const Json& configuration,
                         std::initializer_list<std::string_view> keys, const DataType& decoded,
                         const DataType& encoded)
    : ItemCodec(decoded.size, encoded.size, /*independent=*/true),
      name_(std::move(name)),
      decoded_(decoded, name_),
      encoded_(encoded, name_),
      configuration_(dump_json(configuration)) {
  for (const auto& [key, value] : configuration.items()) {
    if (std::ranges::count(keys, key) == 0)
      fail(ErrorKind::unsupported, "the setting '{:.80}' of {} is not supported", key, name_);
  }
}

Fill ValueFilter::encode_fill(const Fill& fill) const {
  std::vector<std::byte> encoded(encoded_.type.size);
  try {
    convert(Direction::encode, fill.value().data(), encoded.data(), 1);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "the fill value does not suit the codecs: {}", error.what());
  }
  return {encoded, encoded_.type};
}

void ValueFilter::refuse(Direction direction, ExactNumber value) const {
  const bool encodes = direction == Direction::encode;
  fail(encodes ? ErrorKind::overflow : ErrorKind::damaged, "{} cannot {} the value {} as {}", name_,
       encodes ? "encode" : "decode", static_cast<double>(value),
       (encodes ? encoded_ : decoded_).type.name());
}

void ValueFilter::encode_items(const std::byte* from, std::byte* to, std::size_t count) const {
  for (std::size_t done = 0; done < count; done += kNumberBatch) {
    convert(Direction::encode, from + done * decoded_.type.size, to + done * encoded_.type.size,
            std::min(kNumberBatch, count - done));
  }
}

void ValueFilter::decode_items(const std::byte* from, std::byte* to, std::size_t count) const {
  for (std::size_t done = 0; done < count; done += kNumberBatch) {
    convert(Direction::decode, from + done * encoded_.type.size, to + done * decoded_.type.size,
            std::min(kNumberBatch, count - done));
  }
}

bool is_value_filter(const Codec& codec) {
  return dynamic_cast<const ValueFilter*>(&codec) != nullptr;
}

std::optional<Fill> filtered_fill(const std::vector<CodecPointer>& codecs, const Fill& fill) {
  std::optional<Fill> filtered;
  for (const CodecPointer& codec : codecs) {
    const auto* filter = dynamic_cast<const ValueFilter*>(codec.get());
    if (filter == nullptr) break;
    filtered = filter->encode_fill(filtered.value_or(fill));
  }
  return filtered;
}

}  // namespace headrace
