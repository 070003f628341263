#include "base/lru_cache.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pointee;

using IntCache = LruCache<int, int>;
using IntLoader = LoadingCache<int, int>;

std::vector<int> values_by_recency(IntCache& cache) {
  std::vector<int> values;
  cache.for_each([&](int value) { values.push_back(value); });
  return values;
}

IntLoader::Loaded loaded_int(int value, std::uint64_t weight = 0) {
  return {std::make_shared<int>(value), weight};
}

TEST(LruList, MovesAnItemWithItsWeightAndKeepsItsHandle) {
  LruList<char> first;
  LruList<char> second;
  const auto a = first.add('a', 3);
  const auto b = first.add('b', 4);
  EXPECT_EQ(first.oldest(), a);
  first.take_from(first, a);
  EXPECT_EQ(first.oldest(), b);
  EXPECT_EQ(first.weight(), 7U);

  second.take_from(first, a);
  EXPECT_EQ(first.weight(), 4U);
  EXPECT_EQ(second.weight(), 3U);
  EXPECT_EQ(second.remove(a), 'a');
  EXPECT_TRUE(second.empty());
  EXPECT_EQ(second.weight(), 0U);
}

TEST(LruCache, EvictsTheLeastRecentlyUsed) {
  IntCache cache(3);
  for (const int key : {1, 2, 3}) EXPECT_THAT(cache.insert(key, 10 * key), IsEmpty());
  EXPECT_THAT(cache.find(1), Pointee(10));
  EXPECT_THAT(cache.insert(4, 40), ElementsAre(20));
  EXPECT_EQ(cache.find(2), nullptr);
  EXPECT_THAT(cache.insert(3, 31), ElementsAre(30));
  EXPECT_THAT(values_by_recency(cache), ElementsAre(31, 40, 10));
}

TEST(LruCache, NeverHoldsMoreWeightThanItsCapacity) {
  IntCache cache(10);
  for (const int key : {1, 2, 3}) cache.insert(key, key, 3);
  EXPECT_THAT(cache.set_weight(3, 8), ElementsAre(1, 2));
  EXPECT_THAT(cache.set_weight(1, 8), IsEmpty());
  EXPECT_EQ(cache.weight(), 8U);
  EXPECT_THAT(cache.insert(4, 4, 11), ElementsAre(3, 4));
  EXPECT_EQ(cache.size(), 0U);
  EXPECT_EQ(cache.weight(), 0U);
}

TEST(LruCache, ErasesByKeyRangeAndPredicate) {
  IntCache cache(10);
  for (int key = 0; key < 8; ++key) cache.insert(key, key);
  EXPECT_THAT(cache.erase(9), IsEmpty());
  EXPECT_THAT(cache.erase(0), ElementsAre(0));
  EXPECT_THAT(cache.erase_range(2, 3), ElementsAre(2, 3));
  EXPECT_THAT(cache.erase_if([](int value) { return value % 2 == 0; }), ElementsAre(6, 4));
  EXPECT_THAT(values_by_recency(cache), ElementsAre(7, 5, 1));
  EXPECT_EQ(cache.weight(), 3U);
}

TEST(LoadingCache, LoadsOnceForAllThreadsAndBlocksNoOtherKey) {
  constexpr int kThreads = 8;
  IntLoader cache(2);
  std::atomic<int> loads = 0;
  std::latch loading(1);
  std::latch may_finish(1);
  const auto load = [&] {
    if (loads++ == 0) loading.count_down();
    may_finish.wait();
    return loaded_int(10);
  };
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] { EXPECT_THAT(cache.get(1, load), Pointee(10)); });
  }
  loading.wait();
  EXPECT_THAT(cache.get(2, [] { return loaded_int(20); }), Pointee(20));
  EXPECT_THAT(cache.values(), ElementsAre(Pointee(20)));
  may_finish.count_down();
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(loads, 1);
}

TEST(LoadingCache, TriesAgainAfterALoadHasThrown) {
  IntLoader cache(2);
  EXPECT_THROW(cache.get(1, []() -> IntLoader::Loaded { throw std::runtime_error("failed"); }),
               std::runtime_error);
  EXPECT_THAT(cache.get(1, [] { return loaded_int(10); }), Pointee(10));
}

TEST(LoadingCache, CountsTheWeightOfWhatWasLoaded) {
  IntLoader cache(10, 2);
  for (const int key : {1, 2, 3}) cache.get(key, [&] { return loaded_int(key, 3); });
  EXPECT_THAT(cache.values(), ElementsAre(Pointee(3), Pointee(2)));
}

TEST(LoadingCache, ReturnsButDoesNotKeepAValueThatWasErasedDuringItsLoad) {
  IntLoader cache(10);
  const auto overtaken = [&] {
    cache.erase_range(1, 1);
    cache.get(1, [] { return loaded_int(11); });
    return loaded_int(10, 100);
  };
  EXPECT_THAT(cache.get(1, overtaken), Pointee(10));
  EXPECT_THAT(cache.values(), ElementsAre(Pointee(11)));
}

}  // namespace
}  // namespace headrace
