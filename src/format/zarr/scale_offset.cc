#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/zarr/value_filter.h"

namespace headrace {
namespace {

// Stores (value - offset) * scale, in the arithmetic of the values' own type.
class ScaleOffset final : public ValueFilter {
 public:
  ScaleOffset(const Json& configuration, const DataType& type)
      : ValueFilter("scale_offset", configuration, {"offset", "scale"}, type, type) {
    if (const Json* given = find_member(configuration, "offset")) offset_ = decoded_.parse(*given);
    if (const Json* given = find_member(configuration, "scale")) scale_ = decoded_.parse(*given);
    if (scale_ == 0) fail(ErrorKind::damaged, "the scale of scale_offset cannot be zero");
  }

 private:
  void convert(Direction direction, const std::byte* from, std::byte* to,
               std::size_t count) const override {
    if (decoded_.number.is_integer()) return convert_integers(direction, from, to, count);
    const NumberType& type = decoded_.number;
    const auto offset = static_cast<double>(offset_);
    const auto scale = static_cast<double>(scale_);
    std::array<double, kNumberBatch> values;
    // One operation on doubles, then rounded, gives exactly what it would in the narrower type.
    const auto step = [&](const std::byte* in, const auto& operation) {
      cast_numbers(type, in, kDouble, values.data(), count);
      for (std::size_t i = 0; i < count; ++i) values[i] = operation(values[i]);
      cast_numbers(kDouble, values.data(), type, to, count);
    };
    if (direction == Direction::decode) {
      step(from, [=](double value) { return value / scale; });
      return step(to, [=](double value) { return value + offset; });
    }
    step(from, [=](double value) { return value - offset; });
    step(to, [=](double value) { return value * scale; });
    std::array<double, kNumberBatch> given;
    cast_numbers(type, from, kDouble, given.data(), count);
    cast_numbers(type, to, kDouble, values.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      if (std::isfinite(given[i]) && !std::isfinite(values[i])) refuse(direction, given[i]);
    }
  }

  // As in zarr-python, only the result must fit the type.
  void convert_integers(Direction direction, const std::byte* from, std::byte* to,
                        std::size_t count) const {
    std::array<ExactNumber, kNumberBatch> batch;
    const std::span values(batch.data(), count);
    decoded_.load(from, values);
    const bool encodes = direction == Direction::encode;
    for (ExactNumber& value : values) {
      const ExactNumber result = encodes ? (value - offset_) * scale_ : value / scale_ + offset_;
      const bool has_remainder = !encodes && scale_ != 1 && std::fmod(value, scale_) != 0;
      if (has_remainder || !decoded_.contains(result)) refuse(direction, value);
      value = result;
    }
    decoded_.store(values, to);
  }

  ExactNumber offset_ = 0;
  ExactNumber scale_ = 1;
};

}  // namespace

CodecPointer scale_offset_codec(const Json& configuration, const DataType& type) {
  return std::make_shared<ScaleOffset>(configuration, type);
}

}  // namespace headrace
