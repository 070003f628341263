#include "kernel/values.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <cmath>
#include "base/number_format.h"
#include "kernel/rows.h"

namespace headrace {
namespace {

struct Axis {
  std::int64_t count;
  std::int64_t to;
  std::int64_t from;
};

// A copy as nested loops, the outermost first; there are at least two.
struct Loops {
  std::array<Axis, kMaxRank + 2> axes;
  int rank = 0;
};

Loops arrange(const Dims& shape, const Dims& to, const Dims& from) {
  std::array<Axis, kMaxRank> sorted;
  int count = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    int at = count++;
    for (; at > 0 && std::abs(sorted[at - 1].to) < std::abs(to[axis]); --at) {
      sorted[at] = sorted[at - 1];
    }
    sorted[at] = {shape[axis], to[axis], from[axis]};
  }
  Loops loops;
  for (int i = 0; i < count; ++i) {
    const Axis& inner = sorted[i];
    Axis* const outer = loops.rank > 0 ? &loops.axes[loops.rank - 1] : nullptr;
    if (outer != nullptr && outer->to == inner.count * inner.to &&
        outer->from == inner.count * inner.from) {
      *outer = {outer->count * inner.count, inner.to, inner.from};
    } else {
      loops.axes[loops.rank++] = inner;
    }
  }
  if (loops.rank == 0) loops.axes[loops.rank++] = {1, 0, 0};
  if (loops.rank == 1) {
    loops.axes[loops.rank++] = loops.axes[0];
    loops.axes[0] = {1, 0, 0};
  }
  // In a transpose, the two inner loops are each side's fastest axis.
  Axis* const last = &loops.axes[loops.rank - 1];
  Axis* const fastest = std::min_element(loops.axes.data(), last + 1, [](auto& a, auto& b) {
    return a.from != 0 && (b.from == 0 || std::abs(a.from) < std::abs(b.from));
  });
  if (fastest != last && last->from != 0) std::rotate(fastest, fastest + 1, last);
  return loops;
}

// Calls visit(to, from) with the offsets of each plane that the two inner loops cover.
template <typename Visit>
void for_each_plane(const Loops& loops, std::int64_t to, std::int64_t from, const Visit& visit,
                    int depth = 0) {
  if (depth == loops.rank - 2) return visit(to, from);
  const Axis& axis = loops.axes[depth];
  for (std::int64_t i = 0; i < axis.count; ++i) {
    for_each_plane(loops, to + i * axis.to, from + i * axis.from, visit, depth + 1);
  }
}

template <std::size_t kSize>
void copy_cells(std::byte* to, const std::byte* from, const Axis rows, const Axis columns) {
  if (columns.from == 0 && columns.to == kSize) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const auto value = load<std::array<std::byte, kSize>>(from + row * rows.from);
      std::byte* const target = to + row * rows.to;
      for (std::int64_t i = 0; i < columns.count; ++i) store(target + i * kSize, value);
    }
    return;
  }
  // Works in squares, so that the cache lines of both sides are fully used before they are evicted.
  constexpr std::int64_t kSide = 16;
  for (std::int64_t top = 0; top < rows.count; top += kSide) {
    for (std::int64_t left = 0; left < columns.count; left += kSide) {
      const std::int64_t width = std::min(kSide, columns.count - left);
      for (std::int64_t row = top; row < std::min(top + kSide, rows.count); ++row) {
        std::byte* const target = to + row * rows.to + left * columns.to;
        const std::byte* const source = from + row * rows.from + left * columns.from;
        for (std::int64_t i = 0; i < width; ++i) {
          std::memcpy(target + i * columns.to, source + i * columns.from, kSize);
        }
      }
    }
  }
}

// Whole values of `size` bytes, with every `swap` bytes reversed if that is more than one.
void copy_whole(std::byte* to, const std::byte* from, const Axis& rows, const Axis& columns,
                std::size_t size, std::size_t swap) {
  const auto width = static_cast<std::int64_t>(size);
  if (columns.to == width && columns.from == width) {
    const Rows units = {rows.count, columns.count * width / static_cast<std::int64_t>(swap),
                        rows.to, rows.from};
    return swap > 1 ? swap_rows(to, from, units, swap) : copy_rows(to, from, units);
  }
  if (swap > 1) {
    for (std::size_t k = 0; k < size; ++k)
      copy_cells<1>(to + k, from + (k ^ (swap - 1)), rows, columns);
    return;
  }
  constexpr std::array kBySize = {copy_cells<1>, copy_cells<2>, copy_cells<4>, copy_cells<8>,
                                  copy_cells<16>};
  if (std::has_single_bit(size) && size <= 16) {
    return kBySize[std::countr_zero(size)](to, from, rows, columns);
  }
  for (std::int64_t row = 0; row < rows.count; ++row) {
    copy_rows(to + row * rows.to, from + row * rows.from,
              {columns.count, width, columns.to, columns.from});
  }
}

// The address of byte k, as the machine orders them, of the value at offset zero.
template <typename Byte>
std::array<Byte*, Values::kMaxPlanes> byte_addresses(const Strided<Byte>& values, std::size_t size,
                                                     std::size_t swap) {
  std::array<Byte*, Values::kMaxPlanes> addresses;
  for (std::size_t k = 0; k < size; ++k) {
    const std::size_t stored = k ^ (swap - 1);
    addresses[k] = values.split ? values.planes[stored] : values.planes[0] + stored;
  }
  return addresses;
}

bool is_nan(const std::byte* value, std::size_t size) {
  if (size == 2) return (load<std::uint16_t>(value) & 0x7fff) > 0x7c00;
  if (size == 4) return (load<std::uint32_t>(value) & 0x7fffffff) > 0x7f800000;
  return (load<std::uint64_t>(value) << 1) > 0xffe0000000000000;
}

bool equal_values(const std::byte* a, const std::byte* b, const DataType& type) {
  if (std::memcmp(a, b, type.size) == 0) return true;
  if (type.variable()) return load<std::string_view>(a) == load<std::string_view>(b);
  if (type.format != nullptr) {
    const auto number = [&](const std::byte* value) {
      return type.format->decode(type.size == 1 ? load<std::uint8_t>(value)
                                                : load<std::uint16_t>(value));
    };
    return type.format->is_integer() ? number(a) == number(b)
                                     : std::isnan(number(a)) && std::isnan(number(b));
  }
  std::size_t at = 0;
  if (type.kind == DataType::Kind::floating || type.kind == DataType::Kind::complex) {
    const std::size_t part = type.swap_size();
    while (at < type.size && (std::memcmp(a + at, b + at, part) == 0 ||
                              (is_nan(a + at, part) && is_nan(b + at, part)))) {
      at += part;
    }
  }
  for (const DataType::Field& field : type.fields) {
    for (const std::size_t end = at + field.size(); at < end; at += field.type.size) {
      if (!equal_values(a + at, b + at, field.type)) return false;
    }
  }
  return at == type.size;
}

}  // namespace

void copy_values(const MutableValues& to, const Values& from, const Dims& shape,
                 const DataType& type) {
  const Loops loops = arrange(shape, to.strides, from.strides);
  const Axis& rows = loops.axes[loops.rank - 2];
  const Axis& columns = loops.axes[loops.rank - 1];
  const std::size_t size = type.size;
  const std::size_t swap = to.swapped != from.swapped ? type.swap_size() : 1;
  const auto each = [&](const auto& visit) {
    for_each_plane(loops, to.offset, from.offset, visit);
  };

  if (!to.split && !from.split) {
    return each([&](std::int64_t target, std::int64_t source) {
      copy_whole(to.planes[0] + target, from.planes[0] + source, rows, columns, size, swap);
    });
  }
  // With planes on either side, a swap is only another order of the planes.
  const auto targets = byte_addresses(to, size, to.split ? swap : 1);
  const auto sources = byte_addresses(from, size, to.split ? 1 : swap);
  const auto width = static_cast<std::int64_t>(size);
  const bool vectorised = to.split != from.split && (size == 2 || size == 4 || size == 8) &&
                          columns.to == (to.split ? 1 : width) &&
                          columns.from == (from.split ? 1 : width);
  Rows adjacent = {rows.count, columns.count, rows.to, rows.from};
  if (loops.rank > 2) {
    const Axis& outer = loops.axes[loops.rank - 3];
    adjacent.call_stride = to.split ? outer.from : outer.to;
  }
  each([&](std::int64_t target, std::int64_t source) {
    if (!vectorised) {
      for (std::size_t k = 0; k < size; ++k) {
        copy_whole(targets[k] + target, sources[k] + source, rows, columns, 1, 1);
      }
    } else if (to.split) {
      split_rows(targets.data(), target, sources[0] + source, adjacent, size);
    } else {
      join_rows(targets[0] + target, sources.data(), source, adjacent, size);
    }
  });
}

Values repeated(const std::byte* value, int rank) {
  return {.planes = {value}, .strides = Dims(rank, 0)};
}

bool repeats(Bytes data, Bytes value) {
  return std::memcmp(data.data(), value.data(), value.size()) == 0 &&
         std::memcmp(data.data(), data.data() + value.size(), data.size() - value.size()) == 0;
}

std::size_t first_difference(Bytes a, Bytes b, const DataType& type) {
  if (std::memcmp(a.data(), b.data(), a.size()) == 0) return a.size() / type.size;
  std::size_t at = 0;
  while (at < a.size() && equal_values(&a[at], &b[at], type)) at += type.size;
  return at / type.size;
}

void for_each_value(const MutableValues& values, const Dims& shape,
                    FunctionRef<void(std::byte*)> visit) {
  const Loops loops = arrange(shape, values.strides, values.strides);
  const Axis& rows = loops.axes[loops.rank - 2];
  const Axis& columns = loops.axes[loops.rank - 1];
  for_each_plane(loops, values.offset, 0, [&](std::int64_t start, std::int64_t /*unused*/) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      for (std::int64_t i = 0; i < columns.count; ++i) {
        visit(values.planes[0] + start + row * rows.to + i * columns.to);
      }
    }
  });
}

}  // namespace headrace
