// Paths as people type them on Windows.
#include "base/os/paths.h"
#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "base/os/windows/arguments.h"
#include "store/file_store.h"
#include "store/open_store.h"
#include "support/arrays.h"
#include "support/temporary_folder.h"
#include "support/throws.h"

namespace headrace {
namespace {

using Words = std::vector<std::string>;

TEST(WindowsPath, HasOneSpellingHoweverItIsTyped) {
  for (const char* typed :
       {R"(C:\data\cam.n5\s0)", R"(c:/data\cam.n5//s0\)", R"(\\?\C:\data\cam.n5\s0)",
        R"(C:\data\.\other\..\cam.n5\s0)", "C://data/cam.n5/s0", "file:///C:/data/cam.n5/s0",
        "file://localhost/c:/data/cam.n5/s%30"}) {
    EXPECT_EQ(open_store(typed)->folder(), "C:/data/cam.n5/s0") << typed;
  }
  for (const char* typed : {R"(\\server\share\cam.n5)", "//server/share/cam.n5/",
                            R"(\\?\UNC\server\share\cam.n5)", "file://server/share/cam.n5"}) {
    EXPECT_EQ(with_absolute_url(typed).url, "//server/share/cam.n5") << typed;
  }
  EXPECT_EQ(os::absolute(R"(a\b)"), os::absolute(".") + "/a/b");
  EXPECT_EQ(os::absolute(R"(\a)"), os::absolute(".").substr(0, 2) + "/a");
}

TEST(WindowsPath, EndsAtItsDriveOrShare) {
  EXPECT_EQ(os::parent(R"(C:\a\b)"), "C:/a");
  EXPECT_EQ(os::parent("C:/a"), "C:/");
  EXPECT_EQ(os::parent("C:/"), "");
  EXPECT_EQ(os::parent("//server/share/a"), "//server/share/");
  EXPECT_EQ(os::parent("//server/share/"), "");
  EXPECT_EQ(os::absolute(R"(\\server\share)"), "//server/share/");
  EXPECT_EQ(os::absolute(R"(c:\a\..\..)"), "C:/");
}

TEST(WindowsPath, ReachesTheSystemInItsLongForm) {
  EXPECT_EQ(os::native_path("C:/größe/数据/🔬"), LR"(\\?\C:\größe\数据\🔬)");
  EXPECT_EQ(os::native_path("//server/share/a"), LR"(\\?\UNC\server\share\a)");
  const std::wstring lone = {L'a', 0xd800, L'b'};
  EXPECT_EQ(os::to_utf16(os::to_utf8(lone)), lone);
  EXPECT_THAT([] { os::native_path("C:/a\xc0\xaf.."); },
              FailsWith(ErrorKind::invalid_argument, "not UTF-8"));
}

TEST(WindowsPath, MayBeLongAndInAnyScript) {
  const TemporaryFolder folder;
  std::string path = folder.path();
  while (path.size() < 900) path += R"(\Versuch größer 数据 🔬 0123456789012345678901234567890)";
  const DenseArray values = noise({8, 8});
  copy(values.view(), path + R"(\cam.n5\s0)", {.layout = {.chunks = Shape{4, 4}}});
  EXPECT_TRUE(read_all(Array::open(path + "/cam.n5/s0")) == values);
  Call call;
  open_store(folder.path())->erase_folder("", [](std::string_view) { return true; }, call);
  EXPECT_FALSE(os::status(path));
}

TEST(WindowsPath, OverlapsItselfInCapitals) {
  const TemporaryFolder folder;
  EXPECT_TRUE(overlap(*open_store(folder / "größe"), *open_store(folder / "GRÖßE/0")));
  EXPECT_FALSE(overlap(*open_store("memory://a"), *open_store("memory://A")));
}

TEST(WindowsKey, IsRefusedIfItWouldMeanAnotherFile) {
  const TemporaryFolder folder;
  const auto store = open_store(folder.path());
  Call call;
  for (const char* key : {R"(..\up)", "a:stream", "C:/a", "a?", "a*", "a|b", "a\tb", "dot./0",
                          "space ", "aux", "a/NUL.json", "com1", "a\xff"}) {
    EXPECT_THAT([&] { store->draft(key, {}, call); },
                FailsWith(ErrorKind::invalid_argument, "Windows"))
        << key;
  }
  for (const char* key : {"c/0.1", ".zattrs", "auxiliary", "com10", "a b"}) {
    EXPECT_EQ(os::invalid_key_reason(key), "") << key;
  }
}

TEST(WindowsKey, IsRefusedBesideOneThatDiffersOnlyInCase) {
  const std::vector<std::string_view> apart = {"t/a", "t/b", "u/A", "t"};
  EXPECT_NO_THROW(check_file_keys("C:/", apart));
  const std::vector<std::string_view> clashing = {"g/T/a", "g/t/b"};
  EXPECT_THAT([&] { check_file_keys("C:/", clashing); },
              FailsWith(ErrorKind::invalid_argument, "'g/T' and 'g/t'"));
}

TEST(SettingsFolder, IsAppData) {
  const std::string before = os::environment("APPDATA").value_or("");
  ::SetEnvironmentVariableW(L"APPDATA", LR"(d:\me\Roaming)");
  EXPECT_EQ(os::settings_folder(), "D:/me/Roaming");
  ::SetEnvironmentVariableW(L"APPDATA", os::to_utf16(before).c_str());
}

TEST(CommandLine, IsSplitAsTheCLibraryDoes) {
  EXPECT_EQ(os::split_words(R"("C:\my tools\x.exe"  "a b c" d\ "")"),
            (Words{R"(C:\my tools\x.exe)", "a b c", R"(d\)", ""}));
  EXPECT_EQ(os::split_words(R"(x a\\\b d"e f"g a\\\"b a\\\\"b c" a"b"" c d)"),
            (Words{"x", R"(a\\\b)", "de fg", R"(a\"b)", R"(a\\b c)", R"(ab" c d)"}));
}

TEST(CommandLine, KeepsAnyWords) {
  Rng rng(1);
  for (int round = 0; round < 500; ++round) {
    Words words = {"x", "", ""};
    for (int i = 0; i < 8; ++i) words[rng.between(1, 2)] += rng.pick({'a', ' ', '"', '\\', '\t'});
    ASSERT_EQ(os::split_words(os::join_words(words)), words);
  }
}

}  // namespace
}  // namespace headrace
