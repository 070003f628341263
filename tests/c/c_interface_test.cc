// Handles, statuses and bad arguments. test_c_library.py checks what the shared library stores.
#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "headrace/headrace_c.h"
#include "support/temporary_folder.h"

namespace headrace {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Pair = std::array<std::int64_t, 2>;
constexpr Pair kShape = {4, 6};

class CInterface : public testing::Test {
 protected:
  ~CInterface() override {
    hr_stream_free(stream_);
    hr_array_free(array_);
    hr_context_free(context_);
  }

  hr_status create(const char* options, const char* dtype = "uint16") {
    hr_array_free(array_);
    return hr_create(context_, path_.c_str(), dtype, 2, kShape.data(), options, &array_);
  }

  hr_status open(const std::string& path, const char* options = nullptr) {
    hr_array_free(array_);
    return hr_open(context_, path.c_str(), options, &array_);
  }

  hr_status open_stream(const char* options, Pair frame = kShape) {
    return hr_stream_open(context_, path_.c_str(), "uint16", 2, frame.data(), options, &stream_);
  }

  void create_and_fill() {
    ASSERT_EQ(create(R"({"chunks": [2, 3]})"), HR_OK) << hr_message(context_);
    ASSERT_EQ(hr_write(context_, array_, 2, nullptr, nullptr, values_.data(), 48), HR_OK);
  }

  testing::AssertionResult gives(hr_status status, hr_status expected, std::string_view words) {
    const std::string message = hr_message(context_);
    if (status == expected && message.find(words) != message.npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << message;
  }

  testing::AssertionResult refuses(hr_status status, std::string_view words) {
    return gives(status, HR_INVALID_ARGUMENT, words);
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_ / "a.zarr";
  const std::string other_ = folder_ / "b.zarr";
  hr_context* const context_ = hr_context_create();
  hr_array* array_ = nullptr;
  hr_stream* stream_ = nullptr;
  std::vector<std::uint16_t> values_ = [] {
    std::vector<std::uint16_t> values(24);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }();
};

TEST_F(CInterface, ReadsABoxOfWhatWasWritten) {
  create_and_fill();
  ASSERT_EQ(open(path_), HR_OK);
  EXPECT_EQ(hr_array_rank(array_), 2);
  EXPECT_EQ(hr_array_extent(array_, 1), 6);
  EXPECT_EQ(hr_array_extent(array_, 2), -1);
  EXPECT_EQ(hr_array_extent(array_, -1), -1);
  EXPECT_EQ(hr_array_item_size(array_), 2);
  EXPECT_STREQ(hr_array_dtype(array_), "uint16");
  std::array<std::uint16_t, 4> box = {};
  ASSERT_EQ(hr_read(context_, array_, 2, Pair{1, 2}.data(), Pair{2, 2}.data(), &box, 8), HR_OK);
  EXPECT_THAT(box, ElementsAre(8, 9, 14, 15));
  ASSERT_EQ(hr_read(context_, array_, 2, Pair{3, 2}.data(), nullptr, &box, 8), HR_OK);
  EXPECT_THAT(box, ElementsAre(20, 21, 22, 23));
  EXPECT_EQ(hr_read(context_, array_, 2, Pair{4, 0}.data(), nullptr, nullptr, 0), HR_OK);
}

TEST_F(CInterface, AnArrayMayHaveNoAxes) {
  ASSERT_EQ(hr_create(context_, path_.c_str(), "f8", 0, nullptr, nullptr, &array_), HR_OK);
  double value = 2.5;
  ASSERT_EQ(hr_write(context_, array_, 0, nullptr, nullptr, &value, 8), HR_OK);
  value = 0;
  ASSERT_EQ(hr_read(context_, array_, 0, nullptr, nullptr, &value, 8), HR_OK);
  EXPECT_EQ(value, 2.5);
}

TEST_F(CInterface, RefusesABoxThatDoesNotFitTheArrayOrTheBuffer) {
  create_and_fill();
  std::vector<std::uint16_t> out(24, 99);
  const auto read = [&](Pair start, Pair count, std::uint64_t size, int rank = 2) {
    return hr_read(context_, array_, rank, start.data(), count.data(), out.data(), size);
  };
  EXPECT_TRUE(gives(read({-1, 0}, {1, 1}, 2), HR_OUT_OF_RANGE, "cannot start at -1"));
  EXPECT_TRUE(gives(read({0, 7}, {1, 0}, 0), HR_OUT_OF_RANGE, "cannot start at 7"));
  EXPECT_TRUE(gives(read({3, 0}, {2, 1}, 4), HR_OUT_OF_RANGE, "no 2 values from 3 on"));
  EXPECT_TRUE(gives(read({1, 1}, {INT64_MAX, 1}, 2), HR_OUT_OF_RANGE, "axis 0"));
  EXPECT_TRUE(gives(read({1, 1}, {1, -1}, 2), HR_OUT_OF_RANGE, "axis 1"));
  EXPECT_TRUE(refuses(read({0, 0}, {4, 6}, 24), "has 48 bytes, but size is 24"));
  EXPECT_TRUE(refuses(read({0, 0}, {4, 6}, 48, 1), "has 2 axes, but rank is 1"));
  EXPECT_THAT(out, Each(99));
}

TEST_F(CInterface, RefusesAHugeBoxForASmallBuffer) {
  constexpr Pair kHuge = {1 << 30, 1 << 30};
  ASSERT_EQ(hr_create(context_, path_.c_str(), "u1", 2, kHuge.data(), nullptr, &array_), HR_OK);
  EXPECT_TRUE(refuses(hr_read(context_, array_, 2, nullptr, nullptr, values_.data(), 0), "size"));
}

TEST_F(CInterface, NullArgumentsAreErrors) {
  const char* const path = path_.c_str();
  EXPECT_EQ(hr_open(nullptr, path, nullptr, &array_), HR_INVALID_ARGUMENT);
  EXPECT_TRUE(refuses(hr_open(context_, nullptr, nullptr, &array_), "location is NULL"));
  EXPECT_TRUE(refuses(hr_open(context_, "", nullptr, &array_), "location is empty"));
  EXPECT_TRUE(refuses(hr_open(context_, path, nullptr, nullptr), "array is NULL"));
  EXPECT_TRUE(refuses(create(nullptr, nullptr), "dtype is NULL"));
  EXPECT_TRUE(refuses(hr_create(context_, path, "u1", 2, nullptr, "", &array_), "shape is NULL"));
  EXPECT_TRUE(refuses(hr_array_describe(context_, nullptr), "array is NULL"));
  EXPECT_TRUE(refuses(hr_read(context_, nullptr, 0, nullptr, nullptr, nullptr, 0), "array is"));
  EXPECT_TRUE(refuses(hr_write(context_, nullptr, 0, nullptr, nullptr, nullptr, 0), "array is"));
  EXPECT_TRUE(refuses(hr_copy(context_, nullptr, path, nullptr), "source is NULL"));
  EXPECT_TRUE(refuses(hr_copy(context_, path, nullptr, nullptr), "destination is NULL"));
  EXPECT_TRUE(refuses(hr_stream_open(context_, path, nullptr, 0, nullptr, "", &stream_), "dtype"));
  EXPECT_TRUE(refuses(hr_stream_open(context_, path, "u1", 2, nullptr, "", &stream_), "frame_sh"));
  EXPECT_TRUE(refuses(hr_stream_append(context_, nullptr, nullptr, 0, "", nullptr), "stream is"));
  EXPECT_TRUE(refuses(hr_stream_skip(context_, nullptr, 1), "stream is NULL"));
  EXPECT_TRUE(refuses(hr_frame_metadata(context_, nullptr, nullptr), "location is NULL"));
  EXPECT_TRUE(refuses(hr_stream_flush(context_, nullptr), "stream is NULL"));
  EXPECT_TRUE(refuses(hr_stream_close(context_, nullptr), "stream is NULL"));
  EXPECT_TRUE(refuses(hr_stream_describe(context_, nullptr), "stream is NULL"));
  create_and_fill();
  EXPECT_TRUE(refuses(hr_read(context_, array_, 2, nullptr, nullptr, nullptr, 48), "values is"));

  hr_cancel(nullptr);
  EXPECT_STREQ(hr_message(nullptr), "context is NULL");
  EXPECT_STREQ(hr_result(nullptr), "");
  EXPECT_EQ(hr_progress(nullptr), 0);
  EXPECT_STREQ(hr_array_dtype(nullptr), "");
  EXPECT_THAT(
      (std::array<std::int64_t, 6>{hr_array_rank(nullptr), hr_array_extent(nullptr, 0),
                                   hr_array_item_size(nullptr), hr_stream_frames(nullptr),
                                   hr_stream_safe_frames(nullptr), hr_stream_frame_size(nullptr)}),
      Each(-1));
}

TEST_F(CInterface, RefusesBadShapesAndTypes) {
  for (const int rank : {-1, 33, INT32_MAX}) {
    EXPECT_TRUE(refuses(hr_create(context_, path_.c_str(), "u1", rank, kShape.data(), "", &array_),
                        "only 0 to 32"));
  }
  EXPECT_TRUE(refuses(hr_create(context_, path_.c_str(), "u1", 2, Pair{-1, 2}.data(), "", &array_),
                      "(-1, 2)"));
  EXPECT_TRUE(refuses(create(nullptr, "uint17"), "uint17"));
  EXPECT_TRUE(refuses(open_stream(nullptr, {0, 4}), ""));
  EXPECT_TRUE(refuses(open_stream(nullptr, {-4, 4}), ""));
  ASSERT_EQ(create(nullptr, "string"), HR_OK);
  EXPECT_TRUE(gives(hr_write(context_, array_, 2, nullptr, nullptr, values_.data(), 24 * 16),
                    HR_UNSUPPORTED, "string"));
}

TEST_F(CInterface, RefusesBadOptionsBeforeItWrites) {
  for (const auto& [options, words] : std::vector<std::pair<const char*, const char*>>{
           {R"({"chunk": [2, 3]})", "no option 'chunk'. Did you mean 'chunks'?"},
           {R"({"verify": null})", "no option 'verify'"},
           {R"({"chunks": )", "the options: "},
           {"[1]", "must be a JSON object"},
           {"{\"dims\": \"\xff\"}", "not UTF-8"},
           {R"({"chunks": [2.5, 3]})", "the option 'chunks'"},
           {R"({"chunks": {"y": [1]}})", "the option 'chunks'"},
           {R"({"shards": true})", "the option 'shards'"},
           {R"({"codec": 5})", "takes a string, not 5"},
           {R"({"overwrite": "no"})", "takes true or false"},
           {R"({"fill_value": 70000})", "the option 'fill_value'"},
           {R"({"attrs": []})", "takes a JSON object"},
           {R"({"dims": [1, 2]})", "takes a string"},
           {R"({"memory": "much"})", "the option 'memory'"},
           {R"({"memory": -1})", "the option 'memory'"},
           {R"({"threads": 99999999999})", "takes a count"},
           {R"({"scratch": "a\u0000b"})", "without a zero byte"}}) {
    EXPECT_TRUE(refuses(create(options), words)) << options;
    EXPECT_EQ(array_, nullptr);
  }
  EXPECT_TRUE(refuses(open(path_, R"({"mode": "w"})"), R"(takes "r" or "r+")"));
  EXPECT_TRUE(refuses(open_stream(R"({"voxel_size": 2})"), "goes with 'pyramid'"));
  EXPECT_TRUE(refuses(open_stream(R"({"timeout": -1})"), "zero or more"));
  EXPECT_TRUE(refuses(open_stream(R"({"positions": []})"), "at least one name"));
  EXPECT_TRUE(refuses(open_stream(R"({"positions": {"A/1": {"x": "1"}}})"), "coordinates such as"));
  EXPECT_TRUE(refuses(open_stream(R"({"pyramid": "yes"})"), "a number of levels"));
  EXPECT_TRUE(refuses(hr_configure(context_, R"({"thread": 1})"), "'threads'?"));
  EXPECT_TRUE(gives(open(path_), HR_NOT_FOUND, "a.zarr"));
}

TEST_F(CInterface, AMessageQuotesNoStorageOption) {
  EXPECT_TRUE(refuses(open(path_, R"({"storage_options": {"key": ["hush"]}})"), "'key'"));
  EXPECT_THAT(hr_message(context_), Not(HasSubstr("hush")));
  EXPECT_TRUE(refuses(open(path_, R"({"storage_options": {"key": "hush}})"), "options"));
  EXPECT_THAT(hr_message(context_), Not(HasSubstr("hush")));
}

TEST_F(CInterface, EachKindOfErrorHasItsStatus) {
  create_and_fill();
  EXPECT_TRUE(gives(create(nullptr), HR_ALREADY_EXISTS, "a.zarr"));
  EXPECT_TRUE(gives(hr_copy(context_, path_.c_str(), other_.c_str(), R"({"memory": "1KiB"})"),
                    HR_MEMORY, "1 KiB"));
  ASSERT_EQ(open(path_, R"({"mode": "r+"})"), HR_OK);
  EXPECT_STREQ(hr_message(context_), "");
  values_[5] = 300;
  ASSERT_EQ(hr_write(context_, array_, 2, nullptr, nullptr, values_.data(), 48), HR_OK);
  EXPECT_TRUE(gives(hr_copy(context_, path_.c_str(), other_.c_str(), R"({"dtype": "u1"})"),
                    HR_OVERFLOW, "300"));
  EXPECT_TRUE(gives(open(other_), HR_UNFINISHED, "b.zarr"));
  ASSERT_EQ(open(path_), HR_OK);
  EXPECT_TRUE(gives(hr_write(context_, array_, 2, nullptr, nullptr, values_.data(), 48),
                    HR_PERMISSION, "a.zarr"));
}

TEST_F(CInterface, ACopyReportsItsProgressAndItsStats) {
  create_and_fill();
  std::vector<std::string> ended;
  const auto note = [](void* user, const char* activity, std::uint64_t done, std::uint64_t total) {
    if (done == 48 && total == 48)
      static_cast<std::vector<std::string>*>(user)->emplace_back(activity);
  };
  ASSERT_EQ(hr_on_progress(context_, note, &ended), HR_OK);
  ASSERT_EQ(hr_copy(context_, path_.c_str(), other_.c_str(), R"({"verify": true})"), HR_OK);
  EXPECT_THAT(ended, testing::IsSupersetOf({"copying", "verifying"}));
  EXPECT_EQ(hr_progress(context_), 1);
  EXPECT_THAT(hr_result(context_), HasSubstr(R"("objects_written": 4)"));
}

TEST_F(CInterface, ACancelFromAnotherThreadEndsOneCall) {
  create_and_fill();
  hr_cancel(context_);
  EXPECT_TRUE(gives(open(path_), HR_INTERRUPTED, "interrupted"));
  const auto cancel = [](void* context, const char*, std::uint64_t, std::uint64_t) {
    std::thread(hr_cancel, static_cast<hr_context*>(context)).join();
    // A call looks for a cancel only every few milliseconds.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  };
  ASSERT_EQ(hr_on_progress(context_, cancel, context_), HR_OK);
  const auto copy = [&] {
    return hr_copy(context_, path_.c_str(), other_.c_str(), R"({"verify": true})");
  };
  EXPECT_TRUE(gives(copy(), HR_INTERRUPTED, "interrupted"));
  ASSERT_EQ(hr_on_progress(context_, nullptr, nullptr), HR_OK);
  EXPECT_EQ(open(other_), HR_UNFINISHED);
  EXPECT_EQ(copy(), HR_OK) << hr_message(context_);
}

TEST_F(CInterface, AnExceptionFromACallbackBecomesAStatus) {
  create_and_fill();
  const auto throws = [](void*, const char*, std::uint64_t, std::uint64_t) {
    throw std::logic_error("from the callback");
  };
  ASSERT_EQ(hr_on_progress(context_, throws, nullptr), HR_OK);
  EXPECT_TRUE(gives(hr_copy(context_, path_.c_str(), other_.c_str(), nullptr), HR_INTERNAL,
                    "from the callback"));
}

TEST_F(CInterface, AContextServesOneCallAtATime) {
  create_and_fill();
  std::pair<hr_context*, hr_status> inner = {context_, HR_OK};
  const auto call_again = [](void* user, const char*, std::uint64_t, std::uint64_t) {
    auto& [context, status] = *static_cast<decltype(inner)*>(user);
    status = hr_configure(context, nullptr);
  };
  ASSERT_EQ(hr_on_progress(context_, call_again, &inner), HR_OK);
  EXPECT_EQ(hr_copy(context_, path_.c_str(), other_.c_str(), nullptr), HR_OK);
  EXPECT_EQ(inner.second, HR_INVALID_ARGUMENT);
}

TEST_F(CInterface, AStreamCountsItsFramesAndWarnsOfAnIncompleteStep) {
  ASSERT_EQ(open_stream(R"({"inner_shape": [2]})", {2, 4}), HR_OK) << hr_message(context_);
  EXPECT_EQ(hr_stream_frame_size(stream_), 16);
  std::int64_t taken = -1;
  const auto append = [&](const void* frames, std::uint64_t size) {
    return hr_stream_append(context_, stream_, frames, size, nullptr, &taken);
  };
  EXPECT_TRUE(refuses(append(values_.data(), 20), "which have 16 bytes, not 20"));
  EXPECT_TRUE(refuses(append(nullptr, 16), "frames is NULL"));
  EXPECT_EQ(append(nullptr, 0), HR_OK);
  EXPECT_EQ(taken, 0);
  ASSERT_EQ(append(values_.data(), 48), HR_OK);
  EXPECT_EQ(taken, 3);
  EXPECT_EQ(hr_stream_frames(stream_), 3);
  ASSERT_EQ(hr_stream_flush(context_, stream_), HR_OK);
  EXPECT_EQ(hr_stream_safe_frames(stream_), 3);

  std::string warning;
  const auto note = [](void* user, const char* text) { *static_cast<std::string*>(user) = text; };
  ASSERT_EQ(hr_on_warning(context_, note, &warning), HR_OK);
  ASSERT_EQ(hr_stream_close(context_, stream_), HR_OK);
  EXPECT_THAT(warning, HasSubstr("only 1 of its 2 frames"));
  EXPECT_EQ(hr_stream_close(context_, stream_), HR_OK);
  EXPECT_TRUE(refuses(append(values_.data(), 16), "closed"));
}

TEST_F(CInterface, BadMetadataLeavesTheStreamAsItWas) {
  ASSERT_EQ(open_stream(nullptr, {2, 4}), HR_OK);
  const auto append = [&](const char* options) {
    return hr_stream_append(context_, stream_, values_.data(), 32, options, nullptr);
  };
  EXPECT_TRUE(refuses(append(R"({"metadata": [{}]})"), "has 1 item for 2 frames"));
  EXPECT_TRUE(refuses(append(R"({"metadata": [{}, 1]})"), "takes a JSON object"));
  EXPECT_TRUE(refuses(append(R"({"exposure": 1})"), "no option 'exposure'"));
  EXPECT_EQ(hr_stream_skip(context_, stream_, -1), HR_INVALID_ARGUMENT);
  EXPECT_EQ(hr_stream_frames(stream_), 0);
  EXPECT_EQ(append(R"({"metadata": [{}, null]})"), HR_OK);
}

TEST_F(CInterface, BorrowedFramesAreReleasedExactlyOnce) {
  ASSERT_EQ(open_stream(R"({"chunks": [8, 4, 6], "codec": null})"), HR_OK);
  std::atomic<int> released = 0;
  const auto release = [](void* count) { ++*static_cast<std::atomic<int>*>(count); };
  const auto lend = [&](hr_context* context, hr_stream* stream, std::uint64_t size) {
    return hr_stream_append_borrowed(context, stream, values_.data(), size, nullptr, nullptr,
                                     release, &released);
  };
  EXPECT_EQ(lend(nullptr, stream_, 48), HR_INVALID_ARGUMENT);
  EXPECT_EQ(lend(context_, nullptr, 48), HR_INVALID_ARGUMENT);
  EXPECT_EQ(lend(context_, stream_, 47), HR_INVALID_ARGUMENT);
  EXPECT_EQ(released.exchange(0), 3);

  ASSERT_EQ(lend(context_, stream_, 48), HR_OK);
  ASSERT_EQ(hr_stream_flush(context_, stream_), HR_OK);
  EXPECT_EQ(released, 1);
  ASSERT_EQ(lend(context_, stream_, 48), HR_OK);
  hr_stream_free(std::exchange(stream_, nullptr));
  EXPECT_EQ(released, 2);
}

TEST_F(CInterface, FreeingAStreamKeepsItsFrames) {
  ASSERT_EQ(open_stream(nullptr), HR_OK);
  ASSERT_EQ(hr_stream_append(context_, stream_, values_.data(), 48, nullptr, nullptr), HR_OK);
  hr_cancel(context_);
  EXPECT_EQ(hr_stream_close(context_, stream_), HR_INTERRUPTED);
  hr_stream_free(std::exchange(stream_, nullptr));
  ASSERT_EQ(open(path_), HR_OK);
  std::vector<std::uint16_t> stored(24);
  ASSERT_EQ(hr_read(context_, array_, 3, nullptr, nullptr, stored.data(), 48), HR_OK);
  EXPECT_EQ(stored, values_);
}

}  // namespace
}  // namespace headrace
