#include "kernel/non_temporal.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <algorithm>
#include <vector>

#include "support/rng.h"

namespace headrace {
namespace {

// Most of these boxes have rows of whole, aligned vectors, which the streaming stores need. The
// others miss that at once, or only in a later plane.
void check_copy_past_cache(Rng& rng) {
  const DataType type = DataType::parse(rng.pick({"u1", "u2", "u2", "f4", "i8", "c8", "c16"}));
  const auto size = static_cast<std::int64_t>(type.size);
  const bool split = size > 1 && rng.one_in(size == 2 ? 2 : 8);
  const std::int64_t unit = split ? 1 : size;
  const std::int64_t row = rng.pick({16, 48, 64, 64, 128, 320});  // In bytes.
  const Dims shape(Shape{rng.between(1, 3), rng.between(1, 9), row / unit});

  const Dims padded = each_axis(3, [&](int axis) { return shape[axis] + rng.between(0, 1); });
  const std::vector<std::byte> source =
      rng.bytes(static_cast<std::size_t>(padded.product() * size + 99));
  const Values from = {.planes = {source.data()},
                       .swapped = rng.one_in(3),
                       .offset = rng.between(0, 99),
                       .strides = c_strides(padded, size)};

  MutableValues to = {};
  to.split = split;
  to.swapped = rng.one_in(3);
  to.offset = rng.pick({0, 16, 64, 192, 200});
  const std::int64_t row_stride = row + rng.pick({0, 0, 16, 64});
  to.strides = Dims(Shape{shape[1] * row_stride + rng.pick({0, 0, 8, 64}), row_stride, unit});
  const auto plane_size =
      static_cast<std::size_t>(round_up<std::int64_t>(to.offset + shape[0] * to.strides[0], 64));
  const std::size_t planes = split ? type.size : 1;
  std::vector<std::byte> target = rng.bytes(planes * plane_size + 64);
  const std::size_t skipped = 64 - reinterpret_cast<std::uintptr_t>(target.data()) % 64;
  for (std::size_t k = 0; k < planes; ++k) to.planes[k] = target.data() + skipped + k * plane_size;

  const std::vector<std::byte> before = target;
  copy_values(to, from, shape, type);
  const std::vector<std::byte> expected = target;
  std::ranges::copy(before, target.begin());

  copy_non_temporal(to, from, shape, type);
  finish_non_temporal_copies();

  ASSERT_TRUE(target == expected) << type.name();
}

TEST(CopyPastCache, AgreesWithCopyValuesWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      Rng rng(seed);
      check_copy_past_cache(rng);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace headrace
