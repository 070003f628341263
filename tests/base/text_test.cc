#include "headrace/text.h"

#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(Size, IsDecimalOnlyWithABareB) {
  EXPECT_EQ(parse_size("512MiB"), 512U << 20);
  EXPECT_EQ(parse_size("2GB"), 2'000'000'000U);
  EXPECT_EQ(parse_size("1.5g"), 3U << 29);
  EXPECT_EQ(parse_size(" 64 mib "), 64U << 20);
  EXPECT_EQ(parse_size("12345"), 12345U);
  for (const char* bad : {"", "MiB", "-1", "1.2.3g", "5 bananas", "1e3", "99999999PB"}) {
    EXPECT_THAT([&] { parse_size(bad); }, FailsWith(ErrorKind::invalid_argument, "not a size"))
        << bad;
  }
}

TEST(Size, PrintsInThreeDigits) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(96U << 20), "96 MiB");
  EXPECT_EQ(format_size(1023U << 10), "1023 KiB");
  EXPECT_EQ(format_size(std::uint64_t{9} << 28), "2.25 GiB");
}

TEST(Printable, KeepsLettersAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("µm \x1b[2J\n\xc2\x9b\xff"), "µm \\x1b[2J\\x0a\\xc2\\x9b\\xff");
}

TEST(Json, KeepsBareTokensAndHugeNumbersExactly) {
  const std::string text =
      R"({"z": NaN, "s": "NaN \" null", "n": null, "l": [-Infinity, 18446744073709551615], "big": -123456789012345678901234567890})";
  const Json json = parse_json("\xEF\xBB\xBF" + text);
  EXPECT_EQ(dump_json(json, -1, NonFinite::bare), text);
  EXPECT_TRUE(holds_non_finite(json));
  EXPECT_EQ(dump_json(json["l"]), R"(["-Infinity", 18446744073709551615])");
}

TEST(Json, RefusesBrokenAndBottomlessText) {
  EXPECT_THAT([] { parse_json(R"({"a": [1, )"); }, FailsWith(ErrorKind::damaged, "not valid JSON"));
  EXPECT_THAT([] { parse_json(std::string(100'000, '[')); },
              FailsWith(ErrorKind::damaged, "nested"));
}

TEST(Crc32c, GivesTheStandardCheckValueAlsoInTwoParts) {
  EXPECT_EQ(crc32c(as_bytes("123456789")), 0xe3069283);
  EXPECT_EQ(crc32c(as_bytes("6789"), crc32c(as_bytes("12345"))), 0xe3069283);
}

TEST(Fingerprint, NeverChangesBecauseJournalsStoreIt) {
  EXPECT_EQ(fingerprint("headrace"), 0xcfaf3cb47eb51acdU);
}

}  // namespace
}  // namespace headrace
