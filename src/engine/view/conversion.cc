#include "engine/view/conversion.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <climits>
#include <limits>
#include "base/fail.h"
#include "base/fingerprint.h"
#include "codec/numbers.h"
#include "format/contiguous.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;
using Doubles = std::array<double, kNumberBatch>;

// A result counts as a whole number if it is this close to one, which allows for the rounding of
// the scale and the offset.
constexpr double kWholeNumberTolerance = 1e-5;

double as_double(const NumberType& type, const Fill& value) {
  double number = 0;
  cast_numbers(type, value.value().data(), kDouble, &number, 1);
  return number;
}

// Converts up to kNumberBatch numbers. `wanted_` has what each result should be, and the last step
// compares that with what the type has made of it.
class BatchConverter {
 public:
  explicit BatchConverter(const Conversion& conversion)
      : conversion_(conversion),
        from_(number_type(conversion.from)),
        to_(number_type(conversion.to)),
        scales_(conversion.scale != 1 || conversion.offset != 0) {
    for (const Fill& value : conversion.missing) missing_.push_back(as_double(from_, value));
    if (conversion.marker) marker_ = as_double(to_, *conversion.marker);
  }

  std::size_t run(const std::byte* in, std::byte* out, std::size_t count) {
    cast_numbers(from_, in, kDouble, wanted_.data(), count);
    const bool any_missing =
        (conversion_.marker || to_.kind == Kind::boolean) && find_missing(in, count);
    if (any_missing && !conversion_.marker)
      return std::ranges::find(is_missing_, true) - is_missing_.begin();
    if (scales_) {
      const double scale = conversion_.scale;
      const double offset = conversion_.offset;
      for (std::size_t i = 0; i < count; ++i) wanted_[i] = wanted_[i] * scale + offset;
    }
    if (conversion_.integer_scaling) {
      scale_integers(in, out, count);
    } else if (scales_ || (from_.floating() && to_.is_integer())) {
      if (to_.is_integer()) round(count);
      cast_numbers(kDouble, wanted_.data(), to_, out, count);
    } else {
      cast_numbers(from_, in, to_, out, count);
    }
    const std::size_t fitting = count_fitting(out, count);
    for (std::size_t i = 0; any_missing && i < count; ++i) {
      if (is_missing_[i])
        std::memcpy(out + i * to_.size, conversion_.marker->value().data(), to_.size);
    }
    return fitting;
  }

 private:
  bool find_missing(const std::byte* in, std::size_t count) {
    bool any = false;
    for (std::size_t i = 0; i < count; ++i) any |= is_missing_[i] = std::isnan(wanted_[i]);
    // Several 64-bit integers round to one double.
    const bool is_rounded = from_.is_integer() && from_.size == 8;
    for (std::size_t at = 0; at < missing_.size(); ++at) {
      const std::byte* const bytes = conversion_.missing[at].value().data();
      for (std::size_t i = 0; i < count; ++i) {
        if (wanted_[i] == missing_[at] && (!is_rounded || std::memcmp(in + 8 * i, bytes, 8) == 0))
          any = is_missing_[i] = true;
      }
    }
    return any;
  }

  void scale_integers(const std::byte* in, std::byte* out, std::size_t count) {
    constexpr NumberType kSigned = {Kind::signed_integer, 8};
    const auto [scale, offset] = conversion_.integer_scaling.value();
    std::array<std::uint64_t, kNumberBatch> wide;
    cast_numbers(from_, in, kSigned, wide.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      wide[i] = wide[i] * static_cast<std::uint64_t>(scale) + static_cast<std::uint64_t>(offset);
      const auto exact = static_cast<double>(static_cast<std::int64_t>(wide[i]));
      // They differ by a multiple of 2^64 if the integer has wrapped around.
      wanted_[i] = std::abs(exact - wanted_[i]) < 0x1p62 ? exact : NAN;
    }
    cast_numbers(kSigned, wide.data(), to_, out, count);
  }

  void round(std::size_t count) {
    using enum Conversion::Rounding;
    for (std::size_t i = 0; i < count; ++i) {
      const double whole =
          conversion_.rounding == truncate ? std::trunc(wanted_[i]) : std::rint(wanted_[i]);
      const bool is_inexact =
          conversion_.rounding == exact && std::abs(whole - wanted_[i]) > kWholeNumberTolerance;
      wanted_[i] = is_inexact ? NAN : whole;
    }
  }

  std::size_t count_fitting(const std::byte* out, std::size_t count) const {
    const bool marks_with_number = conversion_.marker && !std::isnan(marker_);
    if (to_.kind == Kind::boolean || (to_.floating() && to_.size == 8 && !marks_with_number))
      return count;
    Doubles got;
    cast_numbers(to_, out, kDouble, got.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      const bool is_rounded =
          conversion_.keeps_precision && std::abs(got[i] - wanted_[i]) > kWholeNumberTolerance;
      // A type without infinity overflows to NaN.
      const bool stays_in_range =
          std::isfinite(got[i]) || got[i] == wanted_[i] || std::isnan(wanted_[i]);
      const bool fits = to_.floating() ? !is_rounded && stays_in_range : got[i] == wanted_[i];
      if ((!fits || got[i] == marker_) && !is_missing_[i]) return i;
    }
    return count;
  }

  const Conversion& conversion_;
  const NumberType from_;
  const NumberType to_;
  const bool scales_;
  std::vector<double> missing_;
  double marker_ = NAN;
  Doubles wanted_;
  std::array<bool, kNumberBatch> is_missing_ = {};
};

// Unpacks short integers in one pass, which the compiler vectorises. That is the common case, and
// several times as fast. Returns false if the conversion is another, or if a result may not fit.
template <typename From, typename To>
bool unpack_as(const Conversion& conversion, const std::byte* in, std::byte* out,
               std::size_t count) {
  const double scale = conversion.scale;
  const double offset = conversion.offset;
  const To marker = conversion.marker ? load<To>(conversion.marker->value().data()) : NAN;
  const bool fits = 0x1p16 * std::abs(scale) + std::abs(offset) < std::numeric_limits<To>::max();
  if (!fits || !std::isnan(marker) || conversion.missing.size() > 1 || conversion.keeps_precision)
    return false;
  const bool marks = conversion.marker && !conversion.missing.empty();
  const int missing = marks ? load<From>(conversion.missing.front().value().data()) : INT_MAX;
  for (std::size_t i = 0; i < count; ++i) {
    const int number = load<From>(in + i * sizeof(From));
    const auto unpacked = static_cast<To>(number * scale + offset);
    store(out + i * sizeof(To), number == missing ? marker : unpacked);
  }
  return true;
}

template <typename To>
bool unpack_to(const Conversion& conversion, const std::byte* in, std::byte* out,
               std::size_t count) {
  const DataType& from = conversion.from;
  if (conversion.to != DataType{Kind::floating, sizeof(To)} || from.size != 2) return false;
  if (from.kind == Kind::signed_integer)
    return unpack_as<std::int16_t, To>(conversion, in, out, count);
  return from.kind == Kind::unsigned_integer &&
         unpack_as<std::uint16_t, To>(conversion, in, out, count);
}

}  // namespace

std::size_t Conversion::apply(const std::byte* in, std::byte* out, std::size_t count) const {
  if (is_paddable(from, to)) {
    std::memset(out, 0, count * to.size);
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(out + i * to.size, in + i * from.size, from.size);
    return count;
  }
  if (unpack_to<float>(*this, in, out, count) || unpack_to<double>(*this, in, out, count))
    return count;
  const std::size_t parts = from.kind == Kind::complex ? 2 : 1;
  BatchConverter converter(*this);
  for (std::size_t done = 0; done < count * parts; done += kNumberBatch) {
    const std::size_t size = std::min(kNumberBatch, count * parts - done);
    const std::size_t fitting =
        converter.run(in + done * from.size / parts, out + done * to.size / parts, size);
    if (fitting < size) return (done + fitting) / parts;
  }
  return count;
}

std::optional<Fill> Conversion::apply(const Fill& value) const {
  std::vector<std::byte> result(to.size);
  if (apply(value.value().data(), result.data(), 1) == 0) return std::nullopt;
  return Fill(result, to);
}

bool Conversion::is_identity() const {
  const auto is_nan = [&](const Fill& value) {
    return std::isnan(as_double(number_type(to), value));
  };
  return from == to && scale == 1 && offset == 0 &&
         (!marker || (is_nan(*marker) && std::ranges::all_of(missing, is_nan)));
}

void Conversion::refuse(const std::byte* value, const std::string& array) const {
  double number = 0;
  cast_numbers(number_type(from), value, kDouble, &number, 1);
  const bool scales = scale != 1 || offset != 0;
  const bool is_marker =
      marker && std::abs(as_double(number_type(to), *marker) - (number * scale + offset)) < 1;
  fail(ErrorKind::overflow, "{}: has the value {}{}, which {} cannot hold{}", array, number,
       scales ? fmt::format(", to be stored as {}", number * scale + offset) : "", to.name(),
       is_marker ? " but as its missing value" : "");
}

std::uint64_t Conversion::fingerprint() const {
  const auto [whole_scale, whole_offset] = integer_scaling.value_or(std::array<std::int64_t, 2>{});
  std::string text = fmt::format("{} {} {} {} {} {} {} ", from.code(), to.code(), scale, offset,
                                 whole_scale, whole_offset, static_cast<int>(rounding));
  for (const Fill& value : missing) text += as_text(value.value());
  if (marker) text += as_text(marker->value());
  return headrace::fingerprint(text);
}

bool is_convertible(const DataType& from, const DataType& to) {
  const auto is_real = [](const DataType& type) {
    return type.kind == Kind::boolean || type.kind == Kind::signed_integer ||
           type.kind == Kind::unsigned_integer || type.kind == Kind::floating ||
           type.kind == Kind::low_precision;
  };
  return (is_real(from) && is_real(to)) || (from.kind == Kind::complex && to.kind == Kind::complex);
}

bool is_paddable(const DataType& from, const DataType& to) {
  return from.kind == to.kind && (to.kind == Kind::fixed_bytes || to.kind == Kind::fixed_text) &&
         from.size <= to.size && to.size <= kBlockSize;
}

void for_each_block(const Box& box, const Values& values, const DataType& type,
                    std::size_t max_values, std::byte* buffer,
                    FunctionRef<void(const Box& block)> visit) {
  const int rank = box.rank();
  const Dims size(band_shape(box.shape().to_shape(), c_order(rank), 1, max_values));
  Values from = values;
  Window::at(each_axis(rank, [&](int axis) {
    return -box.lo[axis];
  })).for_each_cell(box, size, [&](const Box& block, const Dims& /*cell*/) {
    from.offset = values.offset + dot(block.lo, from.strides) - dot(box.lo, from.strides);
    const Dims shape = block.shape();
    copy_values(
        {.planes = {buffer}, .strides = c_strides(shape, static_cast<std::int64_t>(type.size))},
        from, shape, type);
    visit(block);
  });
}

}  // namespace headrace
