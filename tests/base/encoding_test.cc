#include <gmock/gmock.h>

#include "base/base64.h"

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

}  // namespace
}  // namespace headrace
