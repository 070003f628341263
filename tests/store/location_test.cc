// Opening a store makes no request, so none of these addresses is ever used.
#include <cstdlib>
#include <fstream>

#include "store/open_store.h"
#include "store/remote/fsspec_config.h"
#include "store/s3/s3_client.h"
#include "store_access.h"
#include "support/temporary_folder.h"

namespace headrace {
namespace {

testing::AssertionResult refused(const Location& location, std::string_view words) {
  return fails(ErrorKind::invalid_argument, words, [&] { open_store(location); });
}

// To headrace, an empty variable is unset.
void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  ::_putenv_s(name, value.c_str());
#else
  ::setenv(name, value.c_str(), 1);
#endif
}

TEST(Location, KeepsPasswordsAndQueriesOutOfNames) {
  const auto store = open_store("HTTPS://me:p@ss@Example.invalid:443/a b/?signature=x#part");
  EXPECT_EQ(store->name(), "https://example.invalid/a%20b");
  EXPECT_EQ(store->name("c/0"), "https://example.invalid/a%20b/c/0");
  EXPECT_EQ(store->identity(), open_store("https://example.invalid/%61%20b")->identity());
}

TEST(Location, TellsBucketsApartByEndpoint) {
  const auto at = [](const char* url, const char* endpoint) {
    return open_store({url, {{"endpoint", endpoint}}});
  };
  const auto store = at("s3://bucket/a%20b/", "http://127.0.0.1:1/");
  EXPECT_EQ(store->name("c"), "s3://bucket/a%20b/c");
  EXPECT_TRUE(overlap(*store, *at("s3://bucket", "HTTP://127.0.0.1:1")));
  EXPECT_FALSE(overlap(*store, *at("s3://bucket", "http://127.0.0.1:2")));
  EXPECT_FALSE(overlap(*store, *at("gs://bucket", "http://127.0.0.1:1")));
  EXPECT_FALSE(overlap(*store, *at("s3://bucket/a", "http://127.0.0.1:1")));
}

TEST(Location, ReadsFsspecsFilesOnceAndItsVariablesEachTime) {
  const TemporaryFolder folder;
  std::ofstream(folder / "a.json") << R"({"demo": {"endpoint_url": "first"}})";
  std::ofstream(folder / "b.ini") << "[demo]\nendpoint_url = last\n";
  set_variable("FSSPEC_CONFIG_DIR", folder.path());
  EXPECT_EQ(remote::fsspec_endpoint("demo"), "last");
  EXPECT_EQ(remote::fsspec_endpoint("other"), std::nullopt);

  std::ofstream(folder / "b.ini") << "[demo]\nendpoint_url = edited\n";
  EXPECT_EQ(remote::fsspec_endpoint("demo"), "last");
  set_variable("FSSPEC_DEMO_ENDPOINT_URL", "variable");
  EXPECT_EQ(remote::fsspec_endpoint("demo"), "variable");
  set_variable("FSSPEC_DEMO_ENDPOINT_URL", "");
  set_variable("FSSPEC_CONFIG_DIR", "");
}

TEST(Location, RefusesAnUnknownOptionWithTheKnownOnes) {
  EXPECT_TRUE(refused({"s3://b/a", {{"endpoint_url", "x"}}},
                      "Did you mean 'endpoint'? The options are acc"));
  EXPECT_TRUE(refused({"gs://b/a", {{"region", "x"}}}, "token, user_project."));
  EXPECT_TRUE(refused({"http://h.invalid", {{"region", "x"}}}, "requests, retries, timeout"));
}

TEST(Location, RefusesBadValues) {
  for (const auto& [key, value] :
       std::vector<std::pair<std::string, std::string>>{{"anon", "maybe"},
                                                        {"timeout", "0"},
                                                        {"timeout", "nan"},
                                                        {"timeout", "3s"},
                                                        {"retries", "-1"},
                                                        {"missing", "500"},
                                                        {"region", "a/b"},
                                                        {"addressing", "dns"},
                                                        {"endpoint", "host:9000"},
                                                        {"endpoint", "http://me:pass@host"},
                                                        {"access_key_id", "x"}}) {
    EXPECT_TRUE(refused({"s3://bucket", {{key, value}}}, key)) << value;
  }
  EXPECT_TRUE(refused({"gs://bucket", {{"anon", "True"}, {"token", "t"}}}, "anon=true"));
  for (const char* url : {"s3://", "gs:///a", "s3://key:secret@bucket/a", "s3://../a"}) {
    EXPECT_TRUE(refused(url, "://bucket/path")) << url;
  }
  for (const char* url :
       {"http://", "http://host:0", "http://host:", "https://a b/", "http://[::1"}) {
    EXPECT_TRUE(refused(url, "no valid host")) << url;
  }
}

TEST(Location, CannotBeListedOrWrittenOverHttp) {
  Call call;
  const auto store = open_store("http://127.0.0.1:9/a");
  EXPECT_FALSE(store->list({}, [](const Entry&) { return true; }, call));
  EXPECT_TRUE(fails(ErrorKind::permission, "only be read", [&] { put(*store, "key", ""); }));
}

TEST(S3Address, PutsTheBucketInTheHostWhereThatWorks) {
  const auto url = [](const s3::Address& address, const char* bucket, const char* region) {
    const net::Url found = address.url_for(bucket, region);
    return found.origin + found.path;
  };
  EXPECT_EQ(url({}, "data", "eu-west-1"), "https://data.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(url({}, "my.data", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn/my.data");
  EXPECT_EQ(url({{}, false}, "data", "us-east-1"), "https://s3.us-east-1.amazonaws.com/data");
  const auto endpoint = net::parse_url("http://store.invalid:9000/s3");
  EXPECT_EQ(url({endpoint}, "data", "r"), "http://store.invalid:9000/s3/data");
  EXPECT_EQ(url({endpoint, true}, "data", "r"), "http://data.store.invalid:9000/s3");
}

}  // namespace
}  // namespace headrace
