#include "kernel/past_cache.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <algorithm>
#include <vector>

#include "support/dice.h"

namespace headrace {
namespace {

// Most of these boxes have rows of whole, aligned vectors, which the streaming stores need. The
// others miss that at once, or only in a later plane.
void check_copy_past_cache(Dice& dice) {
  const DataType type = DataType::parse(dice.pick({"u1", "u2", "u2", "f4", "i8", "c8", "c16"}));
  const auto size = static_cast<std::int64_t>(type.size);
  const bool split = size > 1 && dice.one_in(size == 2 ? 2 : 8);
  const std::int64_t unit = split ? 1 : size;
  const std::int64_t row = dice.pick({16, 48, 64, 64, 128, 320});  // In bytes.
  const Dims shape(Shape{dice.between(1, 3), dice.between(1, 9), row / unit});

  const Dims padded = each_axis(3, [&](int axis) { return shape[axis] + dice.between(0, 1); });
  const std::vector<std::byte> source =
      dice.bytes(static_cast<std::size_t>(padded.product() * size + 99));
  const Values from = {.planes = {source.data()},
                       .swapped = dice.one_in(3),
                       .offset = dice.between(0, 99),
                       .strides = c_strides(padded, size)};

  MutableValues to = {};
  to.split = split;
  to.swapped = dice.one_in(3);
  to.offset = dice.pick({0, 16, 64, 192, 200});
  const std::int64_t row_stride = row + dice.pick({0, 0, 16, 64});
  to.strides = Dims(Shape{shape[1] * row_stride + dice.pick({0, 0, 8, 64}), row_stride, unit});
  const auto plane_size =
      static_cast<std::size_t>(round_up<std::int64_t>(to.offset + shape[0] * to.strides[0], 64));
  const std::size_t planes = split ? type.size : 1;
  std::vector<std::byte> target = dice.bytes(planes * plane_size + 64);
  const std::size_t skipped = 64 - reinterpret_cast<std::uintptr_t>(target.data()) % 64;
  for (std::size_t k = 0; k < planes; ++k) to.planes[k] = target.data() + skipped + k * plane_size;

  const std::vector<std::byte> before = target;
  copy_values(to, from, shape, type);
  const std::vector<std::byte> expected = target;
  std::ranges::copy(before, target.begin());

  copy_past_cache(to, from, shape, type);
  end_copies_past_cache();

  ASSERT_TRUE(target == expected) << type.name();
}

TEST(CopyPastCache, AgreesWithCopyValuesWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      Dice dice(seed);
      check_copy_past_cache(dice);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace headrace
