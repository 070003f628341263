#include "support/dense_array.h"

#include <cstring>
#include <functional>
#include <numeric>

namespace headrace {
namespace {

// The numbers in C order of the selected values, and their shape.
std::vector<std::int64_t> selected(const Shape& shape, const Selection& selection, Shape& result) {
  std::vector<std::int64_t> numbers = {0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto item = axis < selection.size() ? selection[axis] : Slice();
    const auto* index = std::get_if<std::int64_t>(&item);
    const Slice slice = index != nullptr ? Slice{*index, *index + 1} : std::get<Slice>(item);
    Shape along;
    for (auto i = slice.start.value_or(0); i < slice.stop.value_or(shape[axis]); i += slice.step)
      along.push_back(i);
    if (index == nullptr) result.push_back(std::ssize(along));
    std::vector<std::int64_t> longer(numbers.size() * along.size());
    std::int64_t* next = longer.data();
    for (const std::int64_t number : numbers) {
      for (const std::int64_t i : along) *next++ = number * shape[axis] + i;
    }
    numbers = std::move(longer);
  }
  return numbers;
}

}  // namespace

DenseArray DenseArray::filled(const Shape& shape, const DataType& type,
                              const std::vector<std::byte>& fill) {
  const auto count =
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  DenseArray dense = {shape, type, std::vector<std::byte>(count * type.size)};
  for (std::int64_t i = 0; i < count && !fill.empty(); ++i) {
    std::memcpy(dense.bytes.data() + i * type.size, fill.data(), type.size);
  }
  return dense;
}

DenseArray DenseArray::select(const Selection& selection) const {
  DenseArray part = {.type = type};
  const auto numbers = selected(shape, selection, part.shape);
  part.bytes.resize(numbers.size() * type.size);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(part.bytes.data() + i * type.size, bytes.data() + numbers[i] * type.size,
                type.size);
  }
  return part;
}

void DenseArray::assign(const Selection& selection, const DenseArray& values) {
  Shape ignored;
  const auto numbers = selected(shape, selection, ignored);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(bytes.data() + numbers[i] * type.size, values.bytes.data() + i * type.size,
                type.size);
  }
}

Selection box_at(const Shape& offset, const Shape& shape) {
  Selection selection;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    selection.emplace_back(Slice{offset[axis], offset[axis] + shape[axis]});
  }
  return selection;
}

}  // namespace headrace
