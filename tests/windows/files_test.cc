// What os.h promises of files, where Windows makes that hard.
#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "base/os/windows/volume.h"
#include "support/temporary_folder.h"
#include "support/throws.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class WindowsFile : public testing::Test {
 protected:
  static void put(const std::string& path, std::string_view text) {
    os::File::create(path).value().write(0, as_bytes(text));
  }

  static std::string text_of(const os::File& file) {
    std::string text(100, '\0');
    text.resize(file.read(0, std::as_writable_bytes(std::span(text))));
    return text;
  }

  void replace_with(std::string_view text) const {
    put(draft_, text);
    ASSERT_EQ(os::rename(draft_, path_, true), os::Renamed::done);
  }

  std::string text() const { return text_of(os::File::open(path_).value()); }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    os::list_folder(folder_.path(), false, [&](const os::FolderEntry& entry) {
      found.emplace_back(entry.name);
      return true;
    });
    return found;
  }

  // As most programs open a file: nobody may replace or remove it meanwhile.
  os::Handle open_as_a_viewer() const {
    const HANDLE file = ::CreateFileW(os::native_path(path_).c_str(), GENERIC_READ, FILE_SHARE_READ,
                                      nullptr, OPEN_EXISTING, 0, nullptr);
    EXPECT_NE(file, INVALID_HANDLE_VALUE);
    return os::Handle(file);
  }

  std::jthread view_for_a_moment() const {
    return std::jthread([file = open_as_a_viewer()]() mutable {
      ::Sleep(200);
      file.reset();
    });
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_ / "object";
  const std::string draft_ = folder_ / "draft";
};

TEST_F(WindowsFile, IsReplacedAndRemovedUnderItsReaders) {
  put(path_, "first");
  const auto first = os::File::open(path_);
  replace_with("second");
  const auto second = os::File::open(path_);
  EXPECT_THAT(names(), ElementsAre("object"));
  os::remove_file(path_);
  EXPECT_THAT(names(), IsEmpty());
  put(path_, "third");
  EXPECT_EQ(text_of(*first) + text_of(*second) + text(), "firstsecondthird");
}

TEST_F(WindowsFile, IsToldFromItsSuccessor) {
  put(path_, "text");
  const auto first = os::File::open(path_);
  EXPECT_TRUE(first->status().same_file(os::status(folder_ / "OBJECT").value()));
  replace_with("text");
  EXPECT_FALSE(first->status().same_file(os::status(path_).value()));
}

TEST_F(WindowsFile, NeverSeemsAbsentWhileItIsReplaced) {
  put(path_, "text");
  std::atomic<bool> done = false;
  std::jthread writer([&] {
    for (int round = 0; round < 300; ++round) {
      const auto held = os::File::open(path_);
      replace_with("text");
    }
    done = true;
  });
  const std::string intruder = folder_ / "intruder";
  put(intruder, "other");
  do {
    ASSERT_TRUE(os::File::open(path_));
    ASSERT_THAT(names(), testing::Contains("object"));
    ASSERT_EQ(os::rename(intruder, path_, false), os::Renamed::target_exists);
  } while (!done);
}

TEST_F(WindowsFile, ComesBackAfterAKillInMidSwap) {
  if (os::volume_of(path_).replaces_open_files)
    GTEST_SKIP() << "this volume replaces open files in one step";
  put(path_ + ".headrace-old", "old");
  EXPECT_THAT(names(), ElementsAre("object"));
  EXPECT_EQ(text(), "old");
  EXPECT_FALSE(os::status(path_ + ".headrace-old"));
}

TEST_F(WindowsFile, StaysRemovedAfterAKillAtTheEndOfASwap) {
  if (os::volume_of(path_).replaces_open_files)
    GTEST_SKIP() << "this volume replaces open files in one step";
  put(path_, "new");
  put(path_ + ".headrace-old", "old");
  put(folder_ / ".0123.headrace-removed", "older");
  EXPECT_THAT(names(), ElementsAre("object"));
  EXPECT_EQ(text(), "new");
  os::remove_file(path_);
  EXPECT_FALSE(os::status(path_));
  os::remove_folder(folder_.path());
  EXPECT_FALSE(os::status(folder_.path()));
}

TEST_F(WindowsFile, WaitsForAViewerToLetGo) {
  put(path_, "first");
  {
    const std::jthread viewer = view_for_a_moment();
    replace_with("second");
  }
  EXPECT_EQ(text(), "second");
  const std::jthread viewer = view_for_a_moment();
  os::remove_file(path_);
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(WindowsFile, StaysAsItWasIfAViewerNeverLetsGo) {
  put(path_, "first");
  const os::Handle viewer = open_as_a_viewer();
  EXPECT_THAT([&] { replace_with("second"); }, FailsWith(ErrorKind::io, "Close the program"));
  EXPECT_EQ(text(), "first");
}

TEST_F(WindowsFile, TellsWhyItWasNotRenamed) {
  put(path_, "first");
  put(draft_, "second");
  EXPECT_EQ(os::rename(draft_, path_, false), os::Renamed::target_exists);
  EXPECT_EQ(os::rename(draft_, folder_ / "absent/object", true), os::Renamed::no_folder);
  os::make_folders(folder_ / "folder");
  EXPECT_THROW(os::rename(draft_, folder_ / "folder", true), Error);
  EXPECT_THROW(os::remove_file(folder_ / "folder"), Error);
  EXPECT_THROW(os::make_folders(path_ + "/below"), Error);
  EXPECT_THAT(names(), testing::UnorderedElementsAre("draft", "folder", "object"));
}

TEST_F(WindowsFile, HasOneHolderAndCanBeReadMeanwhile) {
  put(path_, "text");
  using Lock = os::File::Lock;
  auto first = os::File::open(path_, os::File::Use::update);
  auto second = os::File::open(path_, os::File::Use::update);
  EXPECT_EQ(first->try_lock(), Lock::taken);
  EXPECT_EQ(second->try_lock(), Lock::refused);
  EXPECT_EQ(text(), "text");
  first.reset();
  EXPECT_EQ(second->try_lock(), Lock::taken);
  EXPECT_TRUE(second->status().same_file(os::status(path_).value()));
  second->sync();
}

TEST_F(WindowsFile, ReachesBeyondFourGibibytes) {
  const os::File file = os::File::temporary(folder_.path());
  EXPECT_THAT(names(), IsEmpty());
  file.write(5 * kGiB, as_bytes("end"));
  std::string found(8, 'x');
  EXPECT_EQ(file.read(5 * kGiB - 1, std::as_writable_bytes(std::span(found))), 4U);
  EXPECT_EQ(found, std::string("\0endxxxx", 8));
  file.resize(2);
  EXPECT_EQ(file.status().size, 2U);
}

TEST_F(WindowsFile, IsWrittenPastTheCache) {
  const os::File file = os::File::create(path_).value();
  const MutableBytes page(os::map_memory(os::kDirectIoAlignment), os::kDirectIoAlignment);
  std::ranges::fill(page, std::byte{'x'});
  EXPECT_TRUE(file.write_direct(0, page));
  os::unmap_memory(page.data(), page.size());
  EXPECT_EQ(text(), std::string(100, 'x'));
}

TEST_F(WindowsFile, HasItsTimeFrom1970) {
  const os::Opened file = os::open_native(os::native_path(path_), GENERIC_WRITE, 0, CREATE_NEW);
  constexpr std::uint64_t kFirstOf2001 = 126'227'808'000'000'000;
  const FILETIME time = {static_cast<DWORD>(kFirstOf2001), kFirstOf2001 >> 32};
  ASSERT_TRUE(::SetFileTime(file.handle.get(), nullptr, nullptr, &time));
  EXPECT_EQ(os::status(path_)->modified_ns, 978'307'200'000'000'000);
}

}  // namespace
}  // namespace headrace
