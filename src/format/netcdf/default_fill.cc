#include "format/netcdf/default_fill.h"

namespace headrace {

Fill netcdf_default_fill(const DataType& type) {
  using enum DataType::Kind;
  const auto fill = [&](auto value) {
    return Fill(std::as_bytes(std::span(&value, 1)).first(type.size), type);
  };
  constexpr double kReal = 0x1.ep122;  // NC_FILL_DOUBLE, about 9.97e36.
  if (type.kind == floating && type.size == 4) return fill(static_cast<float>(kReal));
  if (type.kind == floating && type.size == 8) return fill(kReal);
  // An unsigned type uses its maximum, and a signed type its minimum plus one. For 64 bits, both
  // lie one step further inside the range.
  const std::uint64_t further = type.size == 8 ? 1 : 0;
  if (type.kind == unsigned_integer) return fill(UINT64_MAX - further);
  if (type.kind == signed_integer) return fill((1ULL << (8 * type.size - 1)) + 1 + further);
  return {{}, type};
}

}  // namespace headrace
