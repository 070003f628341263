#include "codec/tiff/page_layout.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace headrace::tiff {

Extents PageLayout::segments_along() const {
  const Extents& image = pixels.extents;
  return {ceil_div(image[0], segment[0]), ceil_div(image[1], segment[1]),
          ceil_div(image[2], segment[2])};
}

std::int64_t PageLayout::segments() const {
  const Extents along = segments_along();
  return pixels.layers() * along[0] * along[1] * along[2];
}

Extents PageLayout::extents_of(std::int64_t number) const {
  if (tiled) return segment;
  const std::int64_t height = pixels.extents[1];
  const std::int64_t top = number % ceil_div(height, segment[1]) * segment[1];
  return {1, std::min(segment[1], height - top), segment[2]};
}

std::size_t PageLayout::stored_row() const {
  return (segment[2] * pixels.interleaved() * pixels.bits + 7) / 8;
}

std::size_t PageLayout::row() const { return segment[2] * pixels.interleaved() * type.size; }

std::uint64_t PageLayout::stored_size() const {
  return pixels.layers() * pixels.extents[0] * pixels.extents[1] * stored_row();
}

bool PageLayout::plain() const {
  return std::cmp_equal(pixels.bits, 8 * type.size) && coding.predictor == 1 &&
         !coding.reversed_bits;
}

}  // namespace headrace::tiff
