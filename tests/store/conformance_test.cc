// What store.h promises, checked on every store.
#include <fmt/format.h>

#include <map>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "store/open_store.h"
#include "store_access.h"
#include "test_server.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Subject {
  std::string name;
  std::string kind;
  std::string rules = "[]";
  std::string quirk = {};
  // Whether open() and read() need just one request each.
  bool plain = rules == "[]";
};

void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }

const std::string kFlaky = R"([{"fault": "any", "every": 5}])";
const std::string kNoDelete = "allows no delete";
const std::vector<Subject> kLocal = {{"file", "file"}, {"memory", "memory"}};
const std::vector<Subject> kBuckets = {
    {"s3", "s3"},
    {"gcs", "gs"},
    {"s3_flaky", "s3", kFlaky},
    {"gcs_flaky", "gs", kFlaky},
    {"s3_refusing_quoted_tags", "s3", "[]", "refuses quoted tags"},
    {"s3_refusing_conditions", "s3", "[]", "refuses conditions"},
    {"s3_ignoring_conditions", "s3", "[]", "ignores conditions"},
    {"s3_allowing_no_delete", "s3", "[]", kNoDelete}};
const std::vector<Subject> kWebServers = {
    {"http", "http"},
    {"http_flaky", "http", kFlaky},
    {"http_ignoring_ranges", "http", R"([{"drop": ["range"]}])"},
    {"http_ignoring_suffixes", "http", R"([{"fault": "no-suffix"}])"},
    {"http_ignoring_conditions", "http", R"([{"drop": ["if-match"]}])"},
    {"http_with_short_ranges", "http", R"([{"fault": "cap-1000", "every": 2}])"},
    {"http_chunked", "http", R"([{"fault": "chunked", "drop": ["range"]}])"},
    {"http_without_lengths", "http", R"([{"fault": "no-length", "drop": ["range"]}])"},
    {"http_gzipped", "http", R"([{"fault": "gzip"}])"},
    {"http_with_weak_etags", "http", R"([{"fault": "weak"}])"}};

const std::vector<std::string> kOddKeys = {"a b/c d", "a+b",  "100%25",      "50%",   "größe/数据",
                                           "q?x=1&y", "#top", "<a>'\"&amp;", "a=b;c", "~/.hidden"};

class Reading : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    const Subject& subject = GetParam();
    if (subject.kind == "file") {
      store_ = open_store(folder_ / "root");
    } else if (subject.kind == "memory") {
      store_ = open_store(fmt::format("memory://{}/root", os::random_number()));
    } else if (auto server = TestServer::start(subject.kind, subject.quirk)) {
      server_ = std::move(server);
      server_->set_rules(subject.rules);
      store_ = server_->store(subject.rules == kFlaky ? StorageOptions{{"timeout", "0.5"}}
                                                      : StorageOptions{});
    }
  }

  Store& store() { return *store_; }
  // The same objects, as another program sees them.
  Store& other() { return server_ ? server_->direct() : *store_; }

  // Those that this store can have. Windows does not allow a file every name, and the web server
  // serves files.
  static std::vector<std::string> odd_keys() {
    std::vector<std::string> all = kOddKeys;
    if (GetParam().kind == "file" || GetParam().kind == "http")
      std::erase_if(all,
                    [](const std::string& key) { return !os::invalid_key_reason(key).empty(); });
    return all;
  }

  Call call_;
  TemporaryFolder folder_;
  std::unique_ptr<TestServer> server_;
  std::shared_ptr<Store> store_;
};

class Writing : public Reading {
 protected:
  // Runs `erase`. Where the server allows none, that must say so and change nothing.
  bool erases(const std::function<void()>& erase) {
    if (GetParam().quirk != kNoDelete) {
      erase();
      return true;
    }
    const std::vector<std::string> before = keys(other());
    EXPECT_TRUE(fails(ErrorKind::permission, "erase", erase));
    EXPECT_THAT(keys(other()), testing::IsSupersetOf(before));
    return false;
  }
};

TEST_P(Reading, GivesNullForWhatIsNotThere) {
  put(other(), "a/b", "x");
  std::string head(10, '\0');
  EXPECT_EQ(store().open("a/c", {}, call_), nullptr);
  EXPECT_EQ(store().open("b/c/d", {bytes_of(head)}, call_), nullptr);
  EXPECT_EQ(store().open("a/bb", {bytes_of(head), true}, call_), nullptr);
}

TEST_P(Reading, FillsTheHeadFromEitherEnd) {
  for (const std::size_t size : {0, 1, 3000, 700'001}) {
    const std::string data = noise(size);
    put(other(), "object", data);
    for (const auto& [room, from_end] : std::vector<std::pair<std::size_t, bool>>{
             {0, false}, {3000, false}, {3000, true}, {7, true}}) {
      SCOPED_TRACE(fmt::format("{} of {} bytes, from the end: {}", room, size, from_end));
      std::string head(room, '\0');
      const auto object = store().open("object", {bytes_of(head), from_end}, call_);
      ASSERT_NE(object, nullptr);
      EXPECT_EQ(object->size(), size);
      const std::size_t count = std::min(room, size);
      EXPECT_TRUE(head.substr(0, count) == data.substr(from_end ? size - count : 0, count));
    }
  }
}

TEST_P(Reading, ReadsAnyRangeFromManyThreads) {
  const std::string data = noise(900'000);
  put(other(), "object", data);
  const auto object = open(store(), "object");
  const std::vector<ByteRange> ranges = {{0, 1},          {899'999, 1}, {0, 900'000},
                                         {1234, 500'000}, {5, 0},       {800'000, 100'000}};
  on_threads(static_cast<int>(ranges.size()), [&](int i) {
    const auto [offset, size] = ranges[i];
    EXPECT_TRUE(read(*object, offset, size) == data.substr(offset, size)) << offset << '+' << size;
  });
}

TEST_P(Reading, CountsRequestsAndBytes) {
  put(other(), "object", noise(1000));
  std::string bytes(100, '\0');
  store().open("object", {bytes_of(bytes)}, call_)->read(500, bytes_of(bytes), call_);
  const Stats stats = call_.stats();
  EXPECT_GE(stats.read_requests, 2);
  EXPECT_GE(stats.bytes_read, 200);
  if (!GetParam().plain) return;
  EXPECT_EQ(stats.read_requests, 2);
  EXPECT_EQ(stats.bytes_read, 200);
  EXPECT_TRUE(!server_ || server_->requests().size() == 2);
}

TEST_P(Reading, NeverGivesTheBytesOfAnotherVersion) {
  const std::string first = noise(5000, 1);
  for (const bool erased : {false, true}) {
    put(other(), "object", first);
    const auto object = open(store(), "object");
    ASSERT_TRUE(erased ? other().erase("object", Expect::anything(), call_)
                       : put(other(), "object", noise(5000, 2)));
    if (store().remote()) {
      EXPECT_TRUE(fails(ErrorKind::changed, store().name("object"), [&] { read(*object, 9, 99); }));
    } else {
      EXPECT_EQ(read(*object, 9, 99), first.substr(9, 99));
    }
  }
}

TEST_P(Reading, TakesKeysLiterally) {
  for (const std::string& key : odd_keys()) put(other(), key, key);
  for (const std::string& key : odd_keys()) EXPECT_EQ(get(store(), key), key);
  EXPECT_EQ(get(store(), "a%2Bb"), std::nullopt);
  EXPECT_EQ(get(store(), "100%"), std::nullopt);
}

TEST_P(Writing, WritesListsAndErasesOddKeys) {
  for (const std::string& key : odd_keys()) EXPECT_TRUE(put(store(), key, key));
  for (const std::string& key : odd_keys()) EXPECT_EQ(get(other(), key), key);
  EXPECT_THAT(keys(store()), testing::UnorderedElementsAreArray(odd_keys()));
  EXPECT_THAT(keys(store(), {"a b/"}), ElementsAre("a b/c d"));
  EXPECT_THAT(keys(store(), {"a+"}), ElementsAre("a+b"));
  EXPECT_THAT(keys(store(), {"grö", false}), ElementsAre("größe/"));
  if (!erases([&] { store().erase_folder("", [](std::string_view) { return true; }, call_); }))
    return;
  EXPECT_THAT(keys(other()), IsEmpty());
}

TEST_P(Writing, TakesRangesInAnyOrderFromManyThreads) {
  for (const std::size_t piece : {0, 100, 50'000}) {
    const std::string data = noise(8 * piece);
    const auto draft = store().draft("c/0", {}, call_);
    on_threads(8, [&](int i) {
      draft->write((7 - i) * piece, as_bytes(data).subspan((7 - i) * piece, piece));
    });
    draft->seal();
    EXPECT_TRUE(draft->commit(Expect::anything(), call_));
    EXPECT_TRUE(get(other(), "c/0") == data);
  }
}

TEST_P(Writing, TakesDirectWritesThatStartAndEndWithinAPage) {
  const std::string memory = noise(1300 * kKiB);
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  // These lie in memory as they will in the file's pages.
  const Bytes data = as_bytes(memory).subspan(
      os::kDirectIoAlignment - address % os::kDirectIoAlignment, 1200 * kKiB + 7);
  constexpr std::size_t kCut = 600 * kKiB + 100;
  const auto draft = store().draft("c/0", {.direct = true}, call_);
  draft->write(kCut, data.subspan(kCut));
  draft->write(0, data.first(kCut));
  draft->seal();
  EXPECT_TRUE(draft->commit(Expect::anything(), call_));
  EXPECT_TRUE(get(other(), "c/0") == std::string(as_text(data)));
}

TEST_P(Writing, WritesALargeObjectConditionally) {
  const std::string data = noise(33 * kMiB + 5);
  EXPECT_TRUE(put(store(), "large", data, Expect::same_as(nullptr), {.staging = ".headrace-job"}));
  EXPECT_FALSE(put(store(), "large", data.substr(1), Expect::same_as(nullptr)));
  EXPECT_TRUE(get(other(), "large") == data);
  EXPECT_THAT(keys(other(), {GetParam().quirk == kNoDelete ? "l" : ""}), ElementsAre("large"));
}

TEST_P(Writing, ShowsNothingOfADraftThatIsNotCommitted) {
  put(other(), "old", "old");
  for (const char* key : {"old", "new"}) {
    const auto draft = store().draft(key, {}, call_);
    draft->write(0, as_bytes(noise(100'000)));
    draft->seal();
    EXPECT_EQ(get(other(), "old"), "old");
    EXPECT_EQ(get(other(), "new"), std::nullopt);
  }
  EXPECT_THAT(keys(other()), ElementsAre("old"));
}

TEST_P(Writing, CommitsOnlyOverWhatIsExpected) {
  EXPECT_TRUE(put(store(), "key", "first", Expect::same_as(nullptr)));
  EXPECT_FALSE(put(store(), "key", "second", Expect::same_as(nullptr)));
  auto first = open(store(), "key");
  EXPECT_TRUE(put(store(), "key", "third", Expect::same_as(first.get())));
  EXPECT_FALSE(put(store(), "key", "fourth", Expect::same_as(first.get())));
  EXPECT_EQ(get(other(), "key"), "third");

  const auto third = open(store(), "key");
  EXPECT_TRUE(other().erase("key", Expect::anything(), call_));
  EXPECT_FALSE(put(store(), "key", "fifth", Expect::same_as(third.get())));
  EXPECT_EQ(get(other(), "key"), std::nullopt);
}

TEST_P(Writing, ErasesOnlyWhatIsExpected) {
  EXPECT_TRUE(store().erase("key", Expect::anything(), call_));
  EXPECT_TRUE(store().erase("key", Expect::same_as(nullptr), call_));
  put(other(), "key", "first");
  const auto first = open(store(), "key");
  put(other(), "key", "second");
  EXPECT_FALSE(store().erase("key", Expect::same_as(nullptr), call_));
  EXPECT_FALSE(store().erase("key", Expect::same_as(first.get()), call_));
  const auto second = open(store(), "key");
  ASSERT_NE(second, nullptr);
  if (!erases([&] { EXPECT_TRUE(store().erase("key", Expect::same_as(second.get()), call_)); }))
    return;
  EXPECT_FALSE(store().erase("key", Expect::same_as(second.get()), call_));
  EXPECT_EQ(get(other(), "key"), std::nullopt);
}

TEST_P(Writing, LosesNoUpdateInARace) {
  put(other(), "key", "....");
  on_threads(4, [&](int i) {
    for (bool done = false; !done;) {
      Call call;
      std::string text(4, '\0');
      const auto object = store().open("key", {bytes_of(text)}, call);
      text[i] = 'x';
      done = put(store(), "key", text, Expect::same_as(object.get()));
    }
  });
  EXPECT_EQ(get(other(), "key"), "xxxx");
}

TEST_P(Writing, KnowsWhetherItsCommitsExcludeOtherProcesses) {
  EXPECT_EQ(store().write_safety("", call_).commits, !GetParam().quirk.ends_with("conditions"));
  if (!server_) return;
  server_->set_rules("[]");
  server_->store()->write_safety("", call_);
  EXPECT_THAT(server_->requests(), IsEmpty());
}

TEST_P(Writing, ListsByPrefixAndLevel) {
  EXPECT_THAT(keys(store()), IsEmpty());
  for (const char* key : {"zarr.json", "c/0/0", "c/0/1", "c/1", "cc"}) put(other(), key, key);
  EXPECT_THAT(keys(store(), {"c/"}), ElementsAre("c/0/0", "c/0/1", "c/1"));
  EXPECT_THAT(keys(store(), {"", false}), ElementsAre("c/", "cc", "zarr.json"));
  EXPECT_THAT(keys(store(), {"c", false}), ElementsAre("c/", "cc"));
  EXPECT_THAT(keys(store(), {"c/", false}), ElementsAre("c/0/", "c/1"));
  EXPECT_THAT(keys(store(), {"d/"}), IsEmpty());
  int visits = 0;
  EXPECT_TRUE(store().list({}, [&](const Entry&) { return ++visits < 2; }, call_));
  EXPECT_EQ(visits, 2);
}

TEST_P(Writing, ListsSizesAndVersions) {
  std::map<std::uint64_t, std::string> versions;
  const auto note = [&](const Entry& entry) {
    versions[entry.size] = entry.version;
    return true;
  };
  for (const char* data : {"a", "bb"}) {
    put(other(), "key", data);
    EXPECT_TRUE(store().list({.details = true}, note, call_));
  }
  EXPECT_THAT(versions, ElementsAre(testing::Key(1), testing::Key(2)));
  EXPECT_NE(versions[1], versions[2]);
}

TEST_P(Writing, ListsAndErasesOverAThousandKeys) {
  std::vector<std::string> all(1040);
  on_threads(8, [&](int first) {
    for (std::size_t i = first; i < all.size(); i += 8) {
      all[i] = fmt::format("c/{:04} é+", i);
      put(other(), all[i], "x");
    }
  });
  EXPECT_EQ(keys(store()), all);
  EXPECT_EQ(keys(store(), {"c/", false}), all);
  // A few from each page.
  const auto should_erase = [](std::string_view key) { return key.ends_with("07 é+"); };
  if (!erases([&] { store().erase_folder("c", should_erase, call_); })) return;
  std::erase_if(all, should_erase);
  EXPECT_EQ(keys(other()), all);
}

TEST_P(Writing, ErasesAFolderAndNotItsNeighbours) {
  for (const char* key : {"c/0/0", "c/1", "c/kept", "cc/0", "d"}) put(other(), key, key);
  const auto should_erase = [](std::string_view key) { return key != "c/kept"; };
  if (!erases([&] { store().erase_folder("c", should_erase, call_); })) return;
  store().erase_folder("absent", [](std::string_view) { return true; }, call_);
  EXPECT_THAT(keys(other()), ElementsAre("c/kept", "cc/0", "d"));
}

const auto kName = [](const testing::TestParamInfo<Subject>& info) { return info.param.name; };
INSTANTIATE_TEST_SUITE_P(Local, Reading, testing::ValuesIn(kLocal), kName);
INSTANTIATE_TEST_SUITE_P(Local, Writing, testing::ValuesIn(kLocal), kName);
INSTANTIATE_TEST_SUITE_P(RemoteWeb, Reading, testing::ValuesIn(kWebServers), kName);
INSTANTIATE_TEST_SUITE_P(Remote, Reading, testing::ValuesIn(kBuckets), kName);
INSTANTIATE_TEST_SUITE_P(Remote, Writing, testing::ValuesIn(kBuckets), kName);

}  // namespace
}  // namespace headrace
