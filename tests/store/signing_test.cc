#include <gtest/gtest.h>

#include "base/base64.h"
#include "store/net/crypto.h"
#include "store/net/url.h"
#include "store/s3/sigv4.h"
#include "store_access.h"

namespace headrace {
namespace {

using testing::EndsWith;

// The inputs and signatures are those of AWS's published Signature Version 4 test suite.
std::string authorization(net::Request request, const std::string& token = {}) {
  request.origin = "https://example.amazonaws.com";
  s3::sign(request, {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", token},
           {"us-east-1", "service", net::parse_iso_time("2015-08-30T12:36:00Z").value()},
           net::hex(sha256(request.body.text)));
  return request.headers.back().second;
}

TEST(SigV4, SortsTheQueryByEncodedName) {
  EXPECT_EQ(authorization({.target = "/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1"}),
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, "
            "SignedHeaders=host;x-amz-date, "
            "Signature=371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac");
}

TEST(SigV4, SignsAPathThatIsNotAscii) {
  EXPECT_THAT(authorization({.target = net::percent_encode("/ሴ", "/")}),
              EndsWith("8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85"));
}

TEST(SigV4, TrimsHeaderValues) {
  EXPECT_THAT(
      authorization({.target = "/",
                     .headers = {{"my-header2", " \"a   b   c\""}, {"my-header1", " value1"}}}),
      EndsWith("acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736"));
}

TEST(SigV4, SignsTheSessionToken) {
  EXPECT_THAT(authorization({.target = "/"},
                            "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267"),
              EndsWith("07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8"));
}

TEST(SigV4, SignsTheBody) {
  EXPECT_THAT(authorization({.method = "POST",
                             .target = "/",
                             .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                             .body = {"Param1=value1"}}),
              EndsWith("ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a"));
}

TEST(Spool, GivesTheStandardCheckValues) {
  Call call;
  Spool spool(call);
  spool.write(0, as_bytes("..123456789"));
  EXPECT_EQ(net::checksum_of(spool, net::Checksum::crc32c, {2, 9}, call),
            to_base64("\xe3\x06\x92\x83"));
  EXPECT_EQ(net::checksum_of(spool, net::Checksum::md5, {0, 0}, call), "1B2M2Y8AsgTpgAmY7PhCfg==");
}

TEST(WallTime, ReadsTheDatesThatServicesWrite) {
  const net::WallTime time(std::chrono::seconds(1440938160));
  EXPECT_EQ(net::parse_iso_time("2015-08-30T12:36:00.25Z"), time);
  EXPECT_EQ(net::parse_iso_time("2015-08-30 14:36:00+02:00"), time);
  EXPECT_EQ(net::parse_iso_time("2015-08-30T07:06:00-0530"), time);
  EXPECT_EQ(net::parse_http_time("Sun, 30 Aug 2015 12:36:00 GMT"), time);
  for (const char* bad :
       {"", "2015-02-30T12:36:00Z", "2015-08-30T12:xx:00Z", "2015-08-30T12:36:00+"}) {
    EXPECT_EQ(net::parse_iso_time(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace headrace
