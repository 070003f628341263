#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/zarr/value_filter.h"

namespace headrace {
namespace {

using RoundingMode = ExactNumber (*)(ExactNumber);

RoundingMode parse_rounding(const Json* mode) {
  if (mode == nullptr || *mode == "nearest-even") return [](auto x) { return std::rint(x); };
  if (*mode == "nearest-away") return [](auto x) { return std::round(x); };
  if (*mode == "towards-zero") return [](auto x) { return std::trunc(x); };
  if (*mode == "towards-positive") return [](auto x) { return std::ceil(x); };
  if (*mode == "towards-negative") return [](auto x) { return std::floor(x); };
  fail(ErrorKind::damaged, "{:.80} is no rounding of cast_value", dump_json(*mode));
}

bool is_same_number(ExactNumber a, ExactNumber b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

// One direction of cast_value.
class ValueCast {
 public:
  ValueCast(const Json& configuration, const char* direction, const NumberRange& from,
            const NumberRange& to)
      : from_(from),
        to_(to),
        round_(parse_rounding(find_member(configuration, "rounding"))),
        is_exact_(to.contains(from.lowest) && to.contains(from.max) &&
                  to.mantissa_bits >= from.mantissa_bits &&
                  (from.number.is_integer() ||
                   (to.has_infinity && to.min_exponent <= from.min_exponent))) {
    if (const Json* rule = find_member(configuration, "out_of_range")) {
      clamps_ = *rule == "clamp";
      wraps_ = *rule == "wrap" && to.number.is_integer();
      if (!clamps_ && *rule != "wrap")
        fail(ErrorKind::damaged, R"("out_of_range" must be "clamp" or "wrap")");
    }
    const Json* maps = find_member(configuration, "scalar_map");
    const Json* pairs = maps == nullptr ? nullptr : find_member(*maps, direction);
    if (pairs == nullptr) return;
    for (const Json& pair : *pairs) {
      if (!pair.is_array() || pair.size() != 2)
        fail(ErrorKind::damaged, "a scalar_map must list pairs, not {:.80}", dump_json(pair));
      map_.emplace_back(from.parse(pair[0]), to.parse(pair[1]));
    }
  }

  // Returns the first value that has no result.
  std::optional<ExactNumber> run(const std::byte* from, std::byte* to, std::size_t count) const {
    if (is_exact_ && map_.empty()) {
      cast_numbers(from_.number, from, to_.number, to, count);
      return std::nullopt;
    }
    std::array<ExactNumber, kNumberBatch> batch;
    const std::span values(batch.data(), count);
    from_.load(from, values);
    for (ExactNumber& value : values) {
      const auto mapped = std::ranges::find_if(
          map_, [&](const auto& pair) { return is_same_number(pair.first, value); });
      if (mapped != map_.end()) {
        value = mapped->second;
      } else if (!is_exact_ && !fit(value)) {
        return value;
      }
    }
    to_.store(values, to);
    return std::nullopt;
  }

 private:
  ExactNumber rounded(ExactNumber value) const {
    if (to_.number.is_integer()) return round_(value);
    const int spacing = std::max(std::ilogb(value), to_.min_exponent) - to_.mantissa_bits;
    return std::ldexp(round_(std::ldexp(value, -spacing)), spacing);
  }

  // Changes the value into one of the new type, unless the rules give none.
  bool fit(ExactNumber& value) const {
    if (std::isnan(value)) return to_.number.floating();
    if (std::isinf(value)) return to_.has_infinity;
    const ExactNumber near = rounded(value);
    if (to_.contains(near)) {
      value = near;
    } else if (clamps_) {
      value = to_.has_infinity ? near * INFINITY : std::clamp(near, to_.lowest, to_.max);
    } else if (wraps_) {
      const ExactNumber period = to_.max - to_.lowest + 1;
      value = std::fmod(near, period);
      if (!to_.contains(value)) value -= std::copysign(period, value);
    } else {
      return false;
    }
    return true;
  }

  const NumberRange& from_;
  const NumberRange& to_;
  const RoundingMode round_;
  const bool is_exact_;  // The new type holds every value of the old one.
  bool clamps_ = false;
  bool wraps_ = false;
  std::vector<std::pair<ExactNumber, ExactNumber>> map_;
};

// Stores the values in another type.
class CastValue final : public ValueFilter {
 public:
  CastValue(const Json& configuration, const DataType& type, const DataType& stored)
      : ValueFilter("cast_value", configuration,
                    {"data_type", "rounding", "out_of_range", "scalar_map"}, type, stored),
        encoder_(configuration, "encode", decoded_, encoded_),
        decoder_(configuration, "decode", encoded_, decoded_) {
    const Json* rule = find_member(configuration, "out_of_range");
    if (rule != nullptr && *rule == "wrap" && !encoded_.number.is_integer())
      fail(ErrorKind::damaged, "cast_value can wrap only integers, not {}", stored.name());
  }

  // Otherwise the fill value would differ between an absent chunk and a stored one.
  Fill encode_fill(const Fill& fill) const override {
    Fill encoded = ValueFilter::encode_fill(fill);
    std::array<std::byte, sizeof(double)> decoded{};
    const bool fails = decoder_.run(encoded.value().data(), decoded.data(), 1).has_value();
    ExactNumber before = 0;
    ExactNumber after = 0;
    decoded_.load(fill.value().data(), {&before, 1});
    decoded_.load(decoded.data(), {&after, 1});
    if (fails || !is_same_number(before, after)) {
      fail(ErrorKind::invalid_argument,
           "the fill value does not suit the codecs: cast_value would change {} into {}",
           static_cast<double>(before), static_cast<double>(after));
    }
    return encoded;
  }

 private:
  void convert(Direction direction, const std::byte* from, std::byte* to,
               std::size_t count) const override {
    const ValueCast& cast = direction == Direction::encode ? encoder_ : decoder_;
    if (const auto value = cast.run(from, to, count)) refuse(direction, *value);
  }

  const ValueCast encoder_;
  const ValueCast decoder_;
};

}  // namespace

CodecPointer cast_value_codec(const Json& configuration, const DataType& type,
                              const DataType& stored) {
  return std::make_shared<CastValue>(configuration, type, stored);
}

}  // namespace headrace
