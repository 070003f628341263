#include "plan/memory_allocator.h"

#include <gtest/gtest.h>

namespace headrace {
namespace {

TEST(MemoryAllocator, GivesWholeThingsWithinTheShareOfWhatIsSpare) {
  MemoryAllocator memory(1000, {.buffers = 150, .overhead = 50});
  EXPECT_EQ(memory.allocate(100, {.buffers = 60, .overhead = 30}, 0.5), 4);
  EXPECT_EQ(memory.allocate(2.9, {.overhead = 100}), 2);
  EXPECT_EQ(memory.allocate(1, {.buffers = 241}), 0);
  EXPECT_EQ(memory.spare(), 240);
  EXPECT_EQ(memory.allocated().buffers, 390);
  EXPECT_EQ(memory.allocated().overhead, 370);
}

TEST(MemoryAllocator, GivesOnlyWhatIsFreeWhenTheMinimumDoesNotFit) {
  MemoryAllocator memory(100, {.buffers = 150});
  EXPECT_EQ(memory.allocate(3, {.buffers = 1}), 0);
  EXPECT_EQ(memory.allocate(-1, {.buffers = 1}), 0);
  EXPECT_EQ(memory.allocate(3, {}), 3);
  EXPECT_EQ(memory.spare(), -50);
}

}  // namespace
}  // namespace headrace
