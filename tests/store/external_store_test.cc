// What the library adds to a store that has no versions and no conditional writes.
#include "headrace/detail/external_store.h"

#include <gmock/gmock.h>

#include <map>
#include <mutex>
#include <thread>

#include "headrace/array.h"
#include "store/open_store.h"
#include "support/throws.h"

namespace headrace {
namespace {

class MapStore final : public ExternalStore {
 public:
  Traits traits() const override { return {.is_private = true}; }

  std::optional<std::uint64_t> open(const std::string& key, std::span<std::byte> head,
                                    bool from_end, const Poll& /*poll*/) override {
    const std::scoped_lock lock(mutex_);
    if (!objects_.contains(key)) return std::nullopt;
    const Bytes all = objects_[key];
    const std::size_t count = std::min(head.size(), all.size());
    std::ranges::copy(from_end ? all.last(count) : all.first(count), head.begin());
    return all.size();
  }
  bool read(const std::string& key, std::uint64_t offset, std::span<std::byte> out,
            const Poll& /*poll*/) override {
    const std::scoped_lock lock(mutex_);
    if (!objects_.contains(key) || offset + out.size() > objects_[key].size()) return false;
    std::ranges::copy(Bytes(objects_[key]).subspan(offset, out.size()), out.begin());
    return true;
  }
  void write(const std::string& key, std::size_t size,
             const std::function<void(std::span<std::byte>)>& fill, const Poll& /*poll*/) override {
    std::vector<std::byte> bytes(size);
    fill(bytes);
    const std::scoped_lock lock(mutex_);
    objects_[key] = bytes;
  }
  void erase(const std::string& key, const Poll& /*poll*/) override {
    const std::scoped_lock lock(mutex_);
    objects_.erase(key);
  }
  NextPage list(const std::string& /*prefix*/, bool /*recursive*/, bool /*with_sizes*/) override {
    return {};
  }

 private:
  std::mutex mutex_;  // Guards objects_.
  std::map<std::string, std::vector<std::byte>> objects_;
};

Location map_store_location() {
  Location location("store://MapStore~1/a");
  location.store = std::make_shared<MapStore>();
  return location;
}

TEST(ExternalStore, AnObjectNeverGivesTheBytesOfItsReplacement) {
  Call call;
  const std::shared_ptr<Store> store = open_store(map_store_location());
  const auto commit = [&](std::string_view text, const Expect& expect) {
    const auto draft = store->draft("key", {}, call);
    draft->write(0, as_bytes(text));
    return draft->commit(expect, call);
  };
  ASSERT_TRUE(commit("old", Expect::same_as(nullptr)));
  const auto old = store->open("key", {}, call);
  EXPECT_FALSE(commit("bad", Expect::same_as(nullptr)));
  EXPECT_TRUE(commit("new", Expect::same_as(old.get())));
  EXPECT_FALSE(commit("bad", Expect::same_as(old.get())));
  std::array<std::byte, 3> bytes{};
  EXPECT_THAT([&] { old->read(0, bytes, call); }, FailsWith(ErrorKind::changed, "a/key"));
  store->open("key", {.head = bytes}, call);
  EXPECT_EQ(as_text(bytes), "new");
}

TEST(ExternalStore, ThreadsThatWriteIntoOneShardLoseNothing) {
  const DataType type = DataType::parse("i8");
  const Array array = Array::create(
      map_store_location(),
      {.shape = {6}, .type = type, .layout = {.chunks = Shape{2}, .shards = Shape{6}}});
  {
    std::vector<std::jthread> writers;
    for (const std::int64_t value : {1, 2, 3, 4, 5, 6})
      writers.emplace_back([&, value] { array.write({value - 1}, View{&value, type, {}}); });
  }
  std::array<std::int64_t, 6> values{};
  array.read({}, {values.data(), type, {6}});
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 3, 4, 5, 6));
}

}  // namespace
}  // namespace headrace
