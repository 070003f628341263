#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/json.h"
#include "base/utf8.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(Base64, MatchesTheVectorsOfRfc4648) {
  const std::vector<std::pair<std::string, std::string>> vectors = {
      {"", ""},
      {"f", "Zg=="},
      {"fo", "Zm8="},
      {"foo", "Zm9v"},
      {"foob", "Zm9vYg=="},
      {"fooba", "Zm9vYmE="},
      {"foobar", "Zm9vYmFy"},
  };
  for (const auto& [bytes, text] : vectors) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
  }
}

TEST(Base64, KeepsZeroBytesAndBreaksNoLines) {
  const std::string bytes = std::string(300, '\0') + "\xfb\xff\xfe";
  const std::string text = std::string(400, 'A') + "+//+";
  EXPECT_EQ(to_base64(bytes), text);
  EXPECT_EQ(from_base64(text), bytes);
}

TEST(Base64, RefusesAllOtherText) {
  for (const char* text : {"Zg", "Zg=", "Z===", "====", "Zg==Zg==", "Zm 9v", "Zm9v\n", "-_-_"}) {
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
  }
  EXPECT_EQ(from_base64(std::string_view("Zm9v\0AAA", 8)), std::nullopt);
}

TEST(Latin1, IsAssumedOnlyForTextThatIsNotUtf8) {
  EXPECT_EQ(utf8_or_latin1("5 \xb5m \xff"), "5 µm ÿ");
  EXPECT_EQ(utf8_or_latin1("5 µm"), "5 µm");
  EXPECT_EQ(latin1_to_utf8("µ"), "Âµ");
  EXPECT_EQ(latin1_to_utf8(std::string_view("\0\x80", 2)), std::string_view("\0\xc2\x80", 3));
  EXPECT_EQ(latin1_to_utf8(""), "");
}

TEST(Utf16, JoinsSurrogatePairsAndRefusesUnpairedOnes) {
  EXPECT_EQ(utf16_to_utf8(u"aµ数🔬"), "aµ数🔬");
  EXPECT_EQ(utf16_to_utf8(u"数据"), "数据");
  for (const std::u16string& text : {std::u16string{u'a', 0xd83d}, std::u16string{0xd83d, u'a'},
                                     std::u16string{0xdd2c, 0xd83d}}) {
    EXPECT_EQ(utf16_to_utf8(text), std::nullopt);
  }
}

TEST(Utf16, IsReadAsJsonInEitherByteOrder) {
  const auto file_of = [](std::u16string_view text, bool big_endian) {
    std::string file;
    for (const char16_t unit : text) {
      file += static_cast<char>(big_endian ? unit >> 8 : unit & 0xff);
      file += static_cast<char>(big_endian ? unit & 0xff : unit >> 8);
    }
    return file;
  };
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(parse_json(file_of(u"\ufeff{\"unit\": \"µ🔬\"}", big_endian))["unit"], "µ🔬");
    const std::string unpaired = file_of(std::u16string{0xfeff, u'"', 0xd83d, u'"'}, big_endian);
    EXPECT_THAT([&] { parse_json(unpaired); }, FailsWith(ErrorKind::damaged, "not valid UTF-16"));
  }
}

}  // namespace
}  // namespace headrace
